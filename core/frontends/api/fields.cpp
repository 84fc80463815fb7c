#include "core/frontends/api/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "core/base/base64.h"
#include "core/base/times.h"

namespace weir::api {
namespace {

using detail::JsonValue;
using Kind = JsonValue::Kind;

/// Of a name or a value that a message repeats.
constexpr std::size_t kMaxQuotedBytes = 200;

const std::string& scalar(const JsonValue& value, std::string_view name) {
  if (value.kind == Kind::array || value.kind == Kind::object || value.kind == Kind::null)
    reject(fmt::format("'{}' must be a string or a number", name));
  return value.text;
}

/// In a query a `+` is a blank. A whole level of a filter is the wildcard, as people type it.
std::string decode_value(std::string_view raw, bool is_filter) {
  std::string text(raw);
  for (std::size_t at = 0; at < raw.size(); ++at) {
    const bool level =
        (at == 0 || raw[at - 1] == '/') && (at + 1 == raw.size() || raw[at + 1] == '/');
    if (raw[at] == '+' && !(is_filter && level)) text[at] = ' ';
  }
  if (is_filter && (raw.empty() || raw.ends_with('/'))) {
    reject(fmt::format(
        "the filter '{}' seems cut short: in a URL, write # as %23, or a final / as %2F",
        raw.substr(0, kMaxQuotedBytes)));
  }
  return decode_url(text);
}

}  // namespace

std::vector<FieldName> field_names(std::string_view list) {
  std::vector<FieldName> names;
  for (const auto part : std::views::split(list, ' ')) {
    std::string_view word(part.begin(), part.end());
    const bool required = word.ends_with('!');
    word.remove_suffix(required ? 1 : 0);
    names.push_back({word.substr(0, word.find(':')), word.substr(word.find(':') + 1), required});
  }
  return names;
}

void Fields::expect_only(std::string_view known) const {
  const std::vector<FieldName> names = field_names(known);
  for (const JsonValue& member : object_->items) {
    if (std::ranges::count(names, member.name, &FieldName::name) > 0) continue;
    const auto all = names | std::views::transform(&FieldName::name);
    reject(fmt::format("'{}' is not known here; there are: {}",
                       member.name.substr(0, kMaxQuotedBytes), fmt::join(all, ", ")));
  }
  for (const FieldName& each : names) {
    if (each.required && std::ranges::count(object_->items, each.name, &JsonValue::name) == 0)
      reject(fmt::format("'{}' is required", each.name));
  }
}

const JsonValue* Fields::find(std::string_view name) const {
  const JsonValue* found = nullptr;
  for (const JsonValue& member : object_->items) {
    if (member.name != name || member.kind == Kind::null) continue;
    if (found != nullptr) reject(fmt::format("'{}' is given twice", name));
    found = &member;
  }
  return found;
}

std::optional<std::string> Fields::text(std::string_view name) const {
  const JsonValue* found = find(name);
  return found != nullptr ? std::optional(scalar(*found, name)) : std::nullopt;
}

std::string Fields::required(std::string_view name) const {
  std::optional<std::string> given = text(name);
  if (!given) reject(fmt::format("'{}' is required", name));
  return std::move(*given);
}

std::optional<std::string> Fields::bytes(const std::string& name) const {
  std::optional<std::string> plain = text(name);
  const std::optional<std::string> encoded = text(name + "_base64");
  if (!encoded) return plain;
  if (plain) reject(fmt::format("both '{0}' and '{0}_base64' are given", name));
  std::optional<std::string> decoded = from_base64(*encoded);
  if (!decoded) reject(fmt::format("'{}_base64' is not Base64 with its padding", name));
  return decoded;
}

std::vector<const JsonValue*> Fields::items(std::string_view name) const {
  std::vector<const JsonValue*> all;
  for (const JsonValue& member : object_->items) {
    if (member.name != name || member.kind == Kind::null) continue;
    if (member.kind != Kind::array) all.push_back(&member);
    if (member.kind != Kind::array) continue;
    for (const JsonValue& item : member.items) all.push_back(&item);
  }
  return all;
}

std::vector<std::string> Fields::texts(std::string_view name) const {
  std::vector<std::string> all;
  for (const JsonValue* item : items(name)) all.push_back(scalar(*item, name));
  return all;
}

bool Fields::flag(std::string_view name, bool otherwise) const {
  const std::optional<std::string> given = text(name);
  if (!given) return otherwise;
  // Python writes its own with a capital.
  if (given == "" || given == "true" || given == "True" || given == "1") return true;
  if (given == "false" || given == "False" || given == "0") return false;
  reject(fmt::format("'{}' must be true or false", name));
}

std::optional<Duration> Fields::duration(std::string_view name, Duration most) const {
  return parsed(name, [most](const std::string& given) -> Result<Duration> {
    if (given == "0") return Duration();
    Result<Duration> span = parse_duration(given);
    if (span && *span >= Duration() && *span <= most) return span;
    if (!span || *span < Duration()) return parse_positive_duration(given);
    return fail(ErrorCode::invalid_argument, "the most is " + format_duration(most));
  });
}

std::optional<std::uint64_t> Fields::count(std::string_view name, std::uint64_t least,
                                           std::uint64_t most) const {
  return parsed(name, [=](const std::string& given) { return parse_count(given, least, most); });
}

bool Fields::lifts(std::string_view name) const {
  const std::optional<std::string> given = text(name);
  return given ? given == "0" || given == "none"
               : std::ranges::count(object_->items, name, &JsonValue::name) > 0;
}

Error Fields::Blame::operator()(const Error& why) const {
  return {ErrorCode::invalid_argument,
          fmt::format("{}: {}", name, why.message.substr(0, 2 * kMaxQuotedBytes))};
}

std::string decode_url(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr -
              digits.data() !=
          2)
        reject("a % in a URL must be followed by two hexadecimal digits; write a % itself as %25");
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

void add_query(JsonValue& object, std::string_view query) {
  for (const auto part : std::views::split(query, '&')) {
    const std::string_view pair(part.begin(), part.end());
    if (pair.empty()) continue;
    const std::size_t equals = std::min(pair.find('='), pair.size());
    std::string name = decode_url(pair.substr(0, equals));
    std::string value = decode_value(pair.substr(std::min(equals + 1, pair.size())),
                                     name == "filter" || name == "bindings");
    object.items.push_back({Kind::string, std::move(value), std::move(name)});
  }
}

}  // namespace weir::api
