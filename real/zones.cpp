#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "weir/schedule.h"

namespace weir {

Result<TimeZone> time_zone(const std::string& name) {
  using namespace std::chrono;
  // The library would also take a path, or "localtime".
  const bool plausible =
      !name.empty() && std::isupper(static_cast<unsigned char>(name.front())) != 0 &&
      std::ranges::all_of(name, [](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view("/_+-").find(static_cast<char>(c)) != std::string_view::npos;
      });
  cctz::time_zone rules;
  if (!plausible || !cctz::load_time_zone(name, &rules)) {
    return fail(ErrorCode::not_found,
                fmt::format("this machine knows no time zone '{}'; a name is such as "
                            "Europe/Lisbon, from the package tzdata",
                            name.substr(0, 100)));
  }
  TimeZone zone{name};
  constexpr sys_seconds kEnd = sys_days(2150y / January / 1);
  for (sys_seconds at = sys_days(2020y / January / 1); at < kEnd;) {
    zone.shifts.push_back({at, seconds(rules.lookup(at).offset)});
    cctz::time_zone::civil_transition next;
    if (!rules.next_transition(at, &next)) break;
    const sys_seconds later = rules.lookup(next.to).trans;
    if (later <= at) break;
    at = later;
  }
  return zone;
}

}  // namespace weir
