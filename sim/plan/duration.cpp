#include "sim/plan/duration.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

struct Unit {
  std::string_view name;
  Duration span;
};
constexpr std::array<Unit, 6> kUnits{
    {{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}, {"us", 1us}}};

/// Up to here a double holds every number of microseconds exactly.
constexpr double kLongest = 9e15;

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const char* end = text.data() + text.size();
  double number = 0;
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  std::string_view suffix(parsed.ptr, end);
  if (suffix.starts_with(' ')) suffix.remove_prefix(1);
  for (const Unit& unit : kUnits) {
    const double micros = number * static_cast<double>(unit.span.count());
    if (parsed.ec == std::errc() && suffix == unit.name && std::abs(micros) < kLongest) {
      return Duration(std::llround(micros));
    }
  }
  return fail(ErrorCode::invalid_argument,
              fmt::format("'{}' is not a duration; write a number and one of the units us, ms, s, "
                          "m, h and d, such as 150ms",
                          text));
}

std::string format_duration(Duration span) {
  for (const Unit& unit : kUnits) {
    if (span != 0s && span % unit.span == 0s)
      return fmt::format("{}{}", span / unit.span, unit.name);
  }
  return "0s";
}

std::string format_time(Duration time) {
  return fmt::format("{}.{:06}", time / 1s, (time % 1s).count());
}

}  // namespace weir::sim
