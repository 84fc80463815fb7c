#include "core/base/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

namespace weir {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t factor;
};

// Formatting takes the first unit that divides the value.
constexpr std::array kTimeUnits{Unit{"d", 86'400'000'000}, Unit{"h", 3'600'000'000},
                                Unit{"m", 60'000'000},     Unit{"s", 1'000'000},
                                Unit{"ms", 1'000},         Unit{"us", 1}};
constexpr std::array kSizeUnits{Unit{"TiB", 1LL << 40U},
                                Unit{"GiB", 1LL << 30U},
                                Unit{"MiB", 1LL << 20U},
                                Unit{"KiB", 1LL << 10U},
                                Unit{"B", 1},
                                Unit{"", 1},
                                Unit{"kB", 1'000},
                                Unit{"KB", 1'000},
                                Unit{"MB", 1'000'000},
                                Unit{"GB", 1'000'000'000},
                                Unit{"TB", 1'000'000'000'000}};

/// A decimal number, at most one blank, and a unit.
std::optional<std::int64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  // A double holds every whole number up to here, and sums of such times cannot overflow.
  constexpr double kLargest = 0x1p53;
  const char* end = text.data() + text.size();
  double number = 0;
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  std::string_view name(parsed.ptr, end);
  if (name.starts_with(' ')) name.remove_prefix(1);
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (parsed.ec != std::errc() || unit == units.end()) return std::nullopt;
  number *= static_cast<double>(unit->factor);
  if (std::isnan(number) || std::abs(number) > kLargest) return std::nullopt;
  return std::llround(number);
}

template <class T>
std::string format_quantity(T value, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(
      units, [value](const Unit& each) { return value % static_cast<T>(each.factor) == 0; });
  return fmt::format("{}{}", value / static_cast<T>(unit->factor), unit->name);
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  if (const auto microseconds = parse_quantity(text, kTimeUnits)) return Duration(*microseconds);
  return fail(ErrorCode::invalid_argument,
              fmt::format("'{}' is not a duration; write a number and one of the units us, ms, s, "
                          "m, h and d, such as 150ms",
                          text));
}

Result<std::uint64_t> parse_size(std::string_view text) {
  const auto bytes = parse_quantity(text, kSizeUnits);
  if (bytes && !text.starts_with('-')) return static_cast<std::uint64_t>(*bytes);
  return fail(ErrorCode::invalid_argument,
              fmt::format("'{}' is not a size, such as 4096, 512KiB, 64MiB or 1GB", text));
}

std::string format_duration(Duration duration) {
  return duration == Duration::zero() ? "0s" : format_quantity(duration.count(), kTimeUnits);
}

std::string format_size(std::uint64_t bytes) {
  return bytes == 0 ? "0B" : format_quantity(bytes, kSizeUnits);
}

}  // namespace weir
