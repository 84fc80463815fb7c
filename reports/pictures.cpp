#include "reports/pictures.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::reports {

Result<std::string> draw(const Recording& recording, Kind kind, const std::string& subject) {
  constexpr std::array kPainters{draw_flow, draw_sequence, draw_handoff, draw_topology};
  return kPainters.at(static_cast<std::size_t>(kind))(recording, subject);
}

tl::unexpected<Error> no_such_subject(std::string_view what, const std::string& subject,
                                      std::vector<std::string> known) {
  constexpr std::size_t kShown = 12;
  std::ranges::sort(known);
  known.erase(std::unique(known.begin(), known.end()), known.end());
  if (known.size() > kShown) {
    known.resize(kShown);
    known.emplace_back("and more");
  }
  return fail(ErrorCode::not_found,
              fmt::format("there is no {} '{}'; there {}", what, subject,
                          known.empty() ? "is none at all"
                                        : fmt::format("are {}", fmt::join(known, ", "))));
}

}  // namespace weir::reports
