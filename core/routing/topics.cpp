#include "core/routing/topics.h"

#include <utf8cpp/utf8.h>

#include <algorithm>
#include <string>

#include "core/base/frame.h"
#include "core/wire/tracking.h"

namespace weir::routing {

bool is_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

namespace {

Result<void> check_length(std::string_view what, std::string_view text, std::size_t limit) {
  if (text.empty()) return fail(ErrorCode::invalid_argument, fmt::format("the {} is empty", what));
  if (text.size() > limit) {
    return fail(ErrorCode::too_large,
                fmt::format("the {} has {} bytes, over the limit of {}", what, text.size(), limit));
  }
  return {};
}

Result<void> check_text(std::string_view what, std::string_view text, std::size_t limit) {
  if (Result<void> length = check_length(what, text, limit); !length) return length;
  if (text.find('\0') != std::string_view::npos) {
    return fail(ErrorCode::invalid_argument, fmt::format("the {} holds a NUL character", what));
  }
  if (!is_utf8(text)) {
    return fail(ErrorCode::invalid_argument, fmt::format("the {} is not valid UTF-8", what));
  }
  return {};
}

Result<void> check_levels(std::string_view what, std::string_view text) {
  if (Result<void> checked = check_text(what, text, kMaxTopicBytes); !checked) return checked;
  if (text.size() < kMaxTopicLevels) return {};
  const auto levels = static_cast<std::size_t>(std::count(text.begin(), text.end(), '/')) + 1;
  if (levels > kMaxTopicLevels) {
    return fail(ErrorCode::too_large, fmt::format("the {} has {} levels, over the limit of {}",
                                                  what, levels, kMaxTopicLevels));
  }
  return {};
}

bool is_wildcard(char c) { return c == '+' || c == '#'; }

}  // namespace

Result<void> check_topic(std::string_view topic) {
  if (Result<void> checked = check_levels("topic", topic); !checked) return checked;
  if (std::any_of(topic.begin(), topic.end(), is_wildcard)) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the topic '{}' holds a wildcard; + and # belong in filters", topic));
  }
  if (topic.front() == '$' && std::ranges::find(wire::kLogNames, topic) == wire::kLogNames.end()) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("the topic '{}' starts with $, which is kept for the broker", topic));
  }
  return {};
}

Result<void> check_filter(std::string_view filter) {
  if (Result<void> checked = check_levels("filter", filter); !checked) return checked;
  for (std::size_t at = 0; at < filter.size(); ++at) {
    if (!is_wildcard(filter[at])) continue;
    const bool last = at + 1 == filter.size();
    if ((at > 0 && filter[at - 1] != '/') || (!last && filter[at + 1] != '/')) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("in the filter '{}', the wildcard {} must fill its whole level",
                              filter, filter[at]));
    }
    if (filter[at] == '#' && !last) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("in the filter '{}', the wildcard # must be the last level", filter));
    }
  }
  return {};
}

Result<void> check_name(std::string_view what, std::string_view name) {
  if (Result<void> checked = check_text(what, name, wire::kMaxNameBytes); !checked) return checked;
  if (std::any_of(name.begin(), name.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    return fail(ErrorCode::invalid_argument, fmt::format("the {} holds a control character", what));
  }
  return {};
}

Result<void> check_id(std::string_view id) { return check_length("id", id, wire::kMaxNameBytes); }

Result<void> check_subscription(const std::vector<std::string>& filters, std::string_view share) {
  constexpr std::size_t kMaxFilters = 1024;
  constexpr std::size_t kMaxBytes = std::size_t{256} << 10U;
  if (filters.empty()) return fail(ErrorCode::invalid_argument, "a subscription needs a filter");
  std::size_t bytes = 0;
  for (const std::string& filter : filters) {
    if (Result<void> valid = check_filter(filter); !valid) return valid;
    bytes += filter.size();
  }
  if (filters.size() > kMaxFilters || bytes > kMaxBytes) {
    return fail(ErrorCode::too_large,
                fmt::format("a subscription's filters are over the limit of {}, or of {} bytes",
                            kMaxFilters, kMaxBytes));
  }
  return share.empty() ? Result<void>() : check_name("name of the shared group", share);
}

std::uint32_t partition_of(std::string_view key, std::uint32_t partitions) {
  return static_cast<std::uint32_t>(hash(key) % partitions);
}

bool covers(std::string_view filter, std::string_view inner) {
  if (inner.starts_with('$') && is_wildcard(filter.front())) return false;
  const auto take = [](std::optional<std::string_view>& rest) {
    const std::size_t slash = rest->find('/');
    const std::string_view level = rest->substr(0, slash);
    rest = slash == std::string_view::npos ? std::nullopt : std::optional(rest->substr(slash + 1));
    return level;
  };
  std::optional<std::string_view> outer_rest = filter;
  std::optional<std::string_view> inner_rest = inner;
  while (outer_rest) {
    const std::string_view outer = take(outer_rest);
    if (outer == "#") return true;
    if (!inner_rest) return false;
    const std::string_view level = take(inner_rest);
    if (level == "#" || (outer != "+" && outer != level)) return false;
  }
  return !inner_rest;
}

std::string next_candidate(std::string_view filter, std::string_view from) {
  constexpr char kAfterSlash = '/' + 1;
  // `from` matches the filter's levels so far up to `at`, which is just after a slash.
  for (std::size_t at = 0;;) {
    const std::string_view wanted = filter.substr(0, filter.find('/'));
    const std::size_t end = from.find('/', at);
    if (wanted == "#") break;
    if (wanted != "+" && wanted != from.substr(at, end - at)) {
      std::string exact = std::string(from.substr(0, at)).append(wanted);
      if (from < exact) return exact;
      if (from < exact + '/') return exact + '/';
      if (at == 0) break;
      return std::string(from.substr(0, at - 1)) + kAfterSlash;
    }
    if (end == std::string_view::npos) break;
    if (wanted.size() == filter.size()) return std::string(from.substr(0, end)) + kAfterSlash;
    filter.remove_prefix(wanted.size() + 1);
    at = end + 1;
  }
  return std::string(from);
}

Error no_such_destination(std::optional<wire::DestinationKind> kind,
                          std::string_view namespace_name, std::string_view name) {
  return {ErrorCode::not_found,
          fmt::format("there is no {} '{}' in the namespace '{}'",
                      kind ? to_string(*kind) : "stream, queue or state", name, namespace_name)};
}

Error no_such_partition(std::string_view stream, std::uint32_t partition, std::size_t partitions) {
  return {ErrorCode::not_found, fmt::format("'{}' has no partition {}; its partitions are 0 to {}",
                                            stream, partition, partitions - 1)};
}

}  // namespace weir::routing
