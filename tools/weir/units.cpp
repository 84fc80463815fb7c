#include "tools/weir/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

namespace weir::cli {
namespace {

namespace chrono = std::chrono;

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

// Formatting takes the first unit that divides the value.
constexpr std::array kTimeUnits{Unit{"d", 86'400'000'000}, Unit{"h", 3'600'000'000},
                                Unit{"m", 60'000'000},     Unit{"s", 1'000'000},
                                Unit{"ms", 1'000},         Unit{"us", 1}};
constexpr std::array kSizeUnits{Unit{"TiB", 1ULL << 40U},
                                Unit{"GiB", 1ULL << 30U},
                                Unit{"MiB", 1ULL << 20U},
                                Unit{"KiB", 1ULL << 10U},
                                Unit{"B", 1},
                                Unit{"", 1},
                                Unit{"kB", 1'000},
                                Unit{"KB", 1'000},
                                Unit{"MB", 1'000'000},
                                Unit{"GB", 1'000'000'000},
                                Unit{"TB", 1'000'000'000'000}};

std::optional<std::uint64_t> scaled(std::string_view text, std::span<const Unit> units) {
  // A double holds every whole number up to here, and sums of such times cannot overflow.
  constexpr double kLargest = 0x1p53;
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const auto unit = std::ranges::find(units, text.substr(digits.size()), &Unit::name);
  double number = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, number);
  if (unit == units.end() || parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  number *= static_cast<double>(unit->factor);
  if (number > kLargest) return std::nullopt;
  return static_cast<std::uint64_t>(std::llround(number));
}

std::string with_unit(std::uint64_t value, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(units, [&](const Unit& candidate) {
    return candidate.factor == 1 || (value > 0 && value % candidate.factor == 0);
  });
  return fmt::format("{}{}", value / unit->factor, unit->name);
}

/// Takes a time apart from the left. A mistake sticks, to be asked for at the end.
class TimeReader {
 public:
  explicit TimeReader(std::string_view text) : left_(text) {}

  bool skip(std::string_view any_of) {
    if (left_.empty() || any_of.find(left_.front()) == std::string_view::npos) return false;
    left_.remove_prefix(1);
    return true;
  }

  /// A number of exactly `width` digits, after the separator if there is one.
  int field(std::string_view separator, std::size_t width, std::uint64_t most) {
    valid_ &= (separator.empty() || skip(separator)) && left_.size() >= width;
    const Result<std::uint64_t> number = parse_count(left_.substr(0, width), 0, most);
    valid_ &= number.has_value();
    if (!valid_) return 0;
    left_.remove_prefix(width);
    return static_cast<int>(*number);
  }

  Duration fraction() {
    if (!skip(".")) return {};
    Duration sum = field("", 1, 9) * Duration(100'000);
    for (Duration place(10'000); valid_ && next_is_digit(); place /= 10) {
      sum += field("", 1, 9) * place;
    }
    return sum;
  }

  Duration zone() {
    if (skip("Zz")) return {};
    const int sign = left_.starts_with('-') ? -1 : 1;
    const chrono::hours hours(field("+-", 2, 23));
    return sign * (hours + chrono::minutes(field(":", 2, 59)));
  }

  [[nodiscard]] bool complete() const { return valid_ && left_.empty(); }

 private:
  [[nodiscard]] bool next_is_digit() const {
    return !left_.empty() && left_.front() >= '0' && left_.front() <= '9';
  }

  std::string_view left_;
  bool valid_ = true;
};

tl::unexpected<Error> not_a(std::string_view text, std::string_view expected) {
  return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not a {}", text, expected));
}

}  // namespace

Result<std::uint64_t> parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  std::uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end || number < least || number > most) {
    return not_a(text, fmt::format("whole number from {} to {}", least, most));
  }
  return number;
}

Result<Duration> parse_duration(std::string_view text) {
  const std::optional<std::uint64_t> microseconds = scaled(text, kTimeUnits);
  if (!microseconds || *microseconds == 0) {
    return not_a(text, "duration above zero with a unit (us, ms, s, m, h or d), such as 30s");
  }
  return Duration(*microseconds);
}

Result<std::uint64_t> parse_size(std::string_view text) {
  const std::optional<std::uint64_t> bytes = scaled(text, kSizeUnits);
  if (!bytes) return not_a(text, "size, such as 4096, 512KiB, 64MiB or 1GB");
  return *bytes;
}

Result<WallTime> parse_time(std::string_view text) {
  TimeReader reader(text);
  const chrono::year year(reader.field("", 4, 9999));
  const int month = reader.field("-", 2, 12);
  const chrono::year_month_day date = year / month / reader.field("-", 2, 31);
  Duration of_day{};
  if (reader.skip("Tt ")) {
    of_day += chrono::hours(reader.field("", 2, 23));
    of_day += chrono::minutes(reader.field(":", 2, 59));
    of_day += chrono::seconds(reader.field(":", 2, 60));
    of_day += reader.fraction();
    of_day -= reader.zone();
  }
  if (!reader.complete() || !date.ok()) return not_a(text, "time, such as 2024-05-01T12:00:00Z");
  return chrono::sys_days(date) + of_day;
}

std::string format_duration(Duration duration) { return with_unit(duration.count(), kTimeUnits); }

std::string format_size(std::uint64_t bytes) { return with_unit(bytes, kSizeUnits); }

std::string format_time(WallTime time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

}  // namespace weir::cli
