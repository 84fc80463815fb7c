#include "core/machines/schedule/cron.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <utility>
#include <vector>

// A stored timer's next time is part of replicated state, so what an expression means never
// changes.

namespace weir::schedule {
namespace {

using namespace std::chrono;

constexpr std::size_t kMaxExpressionBytes = 1024;

struct Field {
  std::string_view what;
  unsigned least = 0;
  unsigned most = 0;
  /// Three letters for each value, from `least` on.
  std::string_view names{};
};

constexpr std::array<Field, 6> kFields{{{"second", 0, 59},
                                        {"minute", 0, 59},
                                        {"hour", 0, 23},
                                        {"day of the month", 1, 31},
                                        {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
                                        {"day of the week", 0, 7, "sunmontuewedthufrisat"}}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kShorthands{
    {{"@hourly", "0 * * * *"},
     {"@daily", "0 0 * * *"},
     {"@midnight", "0 0 * * *"},
     {"@weekly", "0 0 * * 0"},
     {"@monthly", "0 0 1 * *"},
     {"@yearly", "0 0 1 1 *"},
     {"@annually", "0 0 1 1 *"}}};

std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  std::vector<std::string_view> words;
  for (std::size_t at = 0; (at = text.find_first_not_of(kBlanks, at)) != std::string_view::npos;
       at += words.back().size()) {
    words.push_back(text.substr(at, text.find_first_of(kBlanks, at) - at));
  }
  return words;
}

std::optional<unsigned> value_in(std::string_view text, const Field& field) {
  for (unsigned place = 0; std::size_t{3} * place < field.names.size(); ++place) {
    if (field.names.substr(std::size_t{3} * place, 3) == text) return field.least + place;
  }
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = error == std::errc() && end == text.data() + text.size();
  return whole && value >= field.least && value <= field.most ? std::optional(value) : std::nullopt;
}

/// Adds `*`, `A` or `A-B`, each perhaps with `/STEP`.
bool add_range(std::string_view text, const Field& field, std::bitset<64>& values) {
  const std::size_t slash = text.find('/');
  const bool stepped = slash != std::string_view::npos;
  const auto step = stepped ? value_in(text.substr(slash + 1), {"", 1, field.most}) : 1U;
  const std::string_view range = text.substr(0, slash);
  std::optional<unsigned> first = field.least;
  std::optional<unsigned> last = field.most;
  if (range != "*" && range != "?") {
    const std::size_t dash = range.find('-');
    first = value_in(range.substr(0, dash), field);
    if (dash != std::string_view::npos) {
      // Sunday also ends the week.
      const std::string_view end = range.substr(dash + 1);
      last = value_in(end == "sun" && field.most == 7 && first > 0U ? "7" : end, field);
    } else if (!stepped) {
      last = first;
    }
  }
  if (!step || !first || !last || *first > *last) return false;
  for (unsigned value = *first; value <= *last; value += *step) values.set(value);
  return true;
}

Result<std::bitset<64>> values_in(std::string_view text, const Field& field) {
  std::bitset<64> values;
  for (std::size_t at = 0, end = 0; at <= text.size(); at = end + 1) {
    end = std::min(text.find(',', at), text.size());
    if (add_range(text.substr(at, end - at), field, values)) continue;
    return fail(ErrorCode::invalid_argument,
                fmt::format("in the cron expression, '{}' is no {}: give *, or values and rising "
                            "ranges from {} to {}, perhaps with a step as in */5",
                            text, field.what, field.least, field.most));
  }
  return values;
}

}  // namespace

Result<CronTimes> CronTimes::parse(std::string_view expression) {
  if (expression.size() > kMaxExpressionBytes) {
    return fail(ErrorCode::too_large, fmt::format("a cron expression is over the limit of {} bytes",
                                                  kMaxExpressionBytes));
  }
  std::string lowered(expression);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  std::vector<std::string_view> words = words_of(lowered);
  for (const auto& [shorthand, meaning] : kShorthands) {
    if (words.size() == 1 && words.front() == shorthand) words = words_of(meaning);
  }
  if (words.size() == kFields.size() - 1) words.insert(words.begin(), "0");
  if (words.size() != kFields.size()) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the cron expression '{}' must have five fields: minute, hour, day of "
                            "the month, month and day of the week",
                            expression));
  }
  CronTimes times;
  const std::array all{&times.seconds_, &times.minutes_, &times.hours_,
                       &times.days_,    &times.months_,  &times.weekdays_};
  for (std::size_t place = 0; place < all.size(); ++place) {
    const Result<Values> values = values_in(words[place], kFields.at(place));
    if (!values) return fail(values.error());
    *all.at(place) = *values;
  }
  if (times.weekdays_[7]) times.weekdays_.set(0);
  const auto chosen = [](std::string_view word) { return word[0] != '*' && word[0] != '?'; };
  times.chosen_hours_ = chosen(words[2]);
  times.either_day_ = chosen(words[3]) && chosen(words[5]);
  return times;
}

bool CronTimes::has(local_days day) const {
  const year_month_day date(day);
  const bool by_date = days_[static_cast<unsigned>(date.day())];
  const bool by_week = weekdays_[weekday(day).c_encoding()];
  return months_[static_cast<unsigned>(date.month())] &&
         (either_day_ ? by_date || by_week : by_date && by_week);
}

std::optional<CronTimes::LocalTime> CronTimes::first_from(LocalTime from) const {
  // A date falls on each day of the week within this time.
  const LocalTime end = from + years(41);
  for (LocalTime time = from; time < end;) {
    const local_days day = floor<days>(time);
    const hh_mm_ss clock(time - day);
    if (!has(day)) {
      time = day + days(1);
    } else if (!hours_[clock.hours().count()]) {
      time = floor<hours>(time) + 1h;
    } else if (!minutes_[clock.minutes().count()]) {
      time = floor<minutes>(time) + 1min;
    } else if (!seconds_[clock.seconds().count()]) {
      time += 1s;
    } else {
      return time;
    }
  }
  return std::nullopt;
}

std::optional<WallTime> CronTimes::next(WallTime after, const TimeZone& zone) const {
  static const std::vector<TimeZone::Shift> utc(1);
  const std::vector<TimeZone::Shift>& shifts = zone.shifts.empty() ? utc : zone.shifts;
  const sys_seconds earliest = floor<seconds>(after) + 1s;
  auto shift = std::ranges::upper_bound(shifts, earliest, {}, &TimeZone::Shift::at);
  if (shift != shifts.begin()) --shift;
  for (std::optional<LocalTime> found, searched;; ++shift) {
    const bool first = shift == shifts.begin();
    const sys_seconds start = first ? earliest : std::max(earliest, shift->at);
    LocalTime from(start.time_since_epoch() + shift->offset);
    if (chosen_hours_ && !first) {
      // Go on from the local time that the span before had reached.
      const LocalTime reached(shift->at.time_since_epoch() + std::prev(shift)->offset);
      from = start == shift->at ? reached : std::max(from, reached);
    }
    if (!found || from < *searched || from > *found) found = first_from(*(searched = from));
    if (!found) return std::nullopt;
    const sys_seconds instant =
        std::max(start, sys_seconds(found->time_since_epoch() - shift->offset));
    if (std::next(shift) == shifts.end() || instant < std::next(shift)->at) return instant;
  }
}

Result<void> check_zone(const TimeZone& zone) {
  constexpr std::size_t kMaxShifts = 1024;
  const auto odd = [](const TimeZone::Shift& shift) {
    return shift.offset <= -24h || shift.offset >= 24h || shift.at < sys_seconds() ||
           shift.at > sys_days(9999y / December / 31);
  };
  if (zone.name.size() <= 255 && zone.shifts.size() <= kMaxShifts &&
      std::ranges::none_of(zone.shifts, odd) &&
      std::ranges::adjacent_find(zone.shifts, std::greater_equal(), &TimeZone::Shift::at) ==
          zone.shifts.end()) {
    return {};
  }
  return fail(ErrorCode::invalid_argument,
              fmt::format("a time zone has at most {} shifts, in order, each of less than a day",
                          kMaxShifts));
}

}  // namespace weir::schedule
