#include "reports/markup.h"

#include <algorithm>

#include "reports/canvas.h"

namespace weir::reports {

std::string as_markup(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    for (const char each : clip(text.substr(0, end), SIZE_MAX)) {
      const bool special = each == '&' || each == '<' || each == '>' || each == '"';
      out += special ? "&#" + std::to_string(each) + ";" : std::string(1, each);
    }
    if (end < text.size()) out += '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return out;
}

}  // namespace weir::reports
