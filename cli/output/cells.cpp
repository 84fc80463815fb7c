#include "cli/output/cells.h"

#include <algorithm>
#include <array>

#include "server/terminal/console.h"

namespace weir::cli {

std::string table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text += row[i] + std::string(widths[i] + 2 - row[i].size(), ' ');
    }
    text += row.back() + '\n';
  }
  return text;
}

std::string escaped(std::string_view bytes) {
  // Or a text with a backslash could pass for one with a control character.
  std::string doubled;
  for (const char byte : bytes) doubled.append(byte == '\\' ? 2 : 1, byte);
  return server::without_controls(doubled);
}

std::string roughly(Duration time) {
  using namespace std::chrono_literals;
  for (const Duration unit : std::array<Duration, 3>{24h, 1h, 1min}) {
    if (time >= 2 * unit) return format_duration(time - time % unit);
  }
  return format_duration(time - time % 1s);
}

}  // namespace weir::cli
