#include "core/base/times.h"

#include <fmt/core.h>

#include <charconv>

namespace weir {
namespace {

namespace chrono = std::chrono;

/// Parses a time from left to right. The first error is remembered, and checked at the end.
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

Result<Duration> parse_positive_duration(std::string_view text) {
  Result<Duration> duration = parse_duration(text);
  if (duration && *duration > Duration::zero()) return duration;
  return not_a(text, "duration above zero with a unit (us, ms, s, m, h or d), such as 30s");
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

std::string format_time(WallTime time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

}  // namespace weir
