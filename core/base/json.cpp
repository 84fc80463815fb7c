#include "weir/detail/json.h"

#include <nlohmann/json.hpp>
#include <utf8cpp/utf8.h>

#include "core/base/base64.h"

namespace weir::detail {
namespace {

using Kind = JsonValue::Kind;

/// Builds the tree from the parser's events, and keeps each number as it was written.
class TreeBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  JsonValue root;
  std::string complaint;
  std::size_t max_values = 0;

  bool null() override { return add(Kind::null, {}); }
  bool boolean(bool value) override { return add(Kind::boolean, value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override {
    // Only a number with a minus sign comes here.
    return add(Kind::number, value == 0 ? "-0" : std::to_string(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return add(Kind::number, std::to_string(value));
  }
  bool number_float(number_float_t /*value*/, const string_t& text) override {
    // The parser has put the locale's decimal point in.
    std::string plain = text;
    std::ranges::replace(plain, ',', '.');
    return add(Kind::number, std::move(plain));
  }
  bool string(string_t& text) override { return add(Kind::string, std::move(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(string_t& name) override {
    name_ = std::move(name);
    return true;
  }
  bool start_array(std::size_t /*size*/) override { return open(Kind::array); }
  bool start_object(std::size_t /*size*/) override { return open(Kind::object); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool end_object() override {
    std::vector<std::string_view> names;
    for (const JsonValue& each : open_.back()->items) names.push_back(each.name);
    std::ranges::sort(names);
    const auto twice = std::ranges::adjacent_find(names);
    if (twice == names.end()) return end_array();
    complaint = "the JSON has the field '" + std::string(twice->substr(0, 100)) + "' twice";
    return false;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*why*/) override {
    complaint = "the text is not JSON: it goes wrong at byte " + std::to_string(position);
    return false;
  }

 private:
  bool add(Kind kind, std::string text) {
    JsonValue& added = open_.empty() ? root : open_.back()->items.emplace_back();
    added = {kind, std::move(text), std::exchange(name_, {})};
    if (++values_ <= max_values) return true;
    complaint = "the JSON has more than the limit of " + std::to_string(max_values) + " values";
    return false;
  }

  bool open(Kind kind) {
    if (!add(kind, {})) return false;
    open_.push_back(open_.empty() ? &root : &open_.back()->items.back());
    if (open_.size() <= kMaxJsonDepth) return true;
    complaint = "the JSON nests deeper than the limit of " + std::to_string(kMaxJsonDepth);
    return false;
  }

  std::vector<JsonValue*> open_;
  std::string name_;
  std::size_t values_ = 0;
};

}  // namespace

Result<JsonValue> parse_json(std::string_view text, std::size_t max_values) {
  TreeBuilder builder;
  builder.max_values = max_values;
  // The parser would take a NUL for the end of the text.
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos) {
    return fail(ErrorCode::invalid_argument, "the text is not JSON: it has a NUL at byte " +
                                                 std::to_string(at + 1) +
                                                 (at < 4 ? ", as UTF-16 does; send UTF-8" : ""));
  }
  if (nlohmann::json::sax_parse(text.begin(), text.end(), &builder)) return std::move(builder.root);
  return fail(ErrorCode::invalid_argument, std::move(builder.complaint));
}

bool is_json_text(std::string_view bytes) { return utf8::is_valid(bytes.begin(), bytes.end()); }

void append_json_bytes(std::string& out, std::string_view bytes) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(bytes, plain)) {
    out.append(1, '"').append(bytes) += '"';
  } else if (is_json_text(bytes)) {
    out += nlohmann::json(bytes).dump();
  } else {
    out.append(R"({"base64":")").append(to_base64(bytes)).append("\"}");
  }
}

void append_json(std::string& out, const JsonValue& value) {
  if (value.kind == Kind::string) return append_json_bytes(out, value.text);
  const bool object = value.kind == Kind::object;
  if (!object && value.kind != Kind::array) {
    out += value.kind == Kind::null ? "null" : value.text;
    return;
  }
  out += object ? '{' : '[';
  for (const JsonValue& each : value.items) {
    if (&each != value.items.data()) out += ',';
    if (object) {
      append_json_bytes(out, each.name);
      out += ':';
    }
    append_json(out, each);
  }
  out += object ? '}' : ']';
}

std::optional<std::string> bytes_in(const JsonValue& value) {
  if (value.kind == Kind::string) return value.text;
  if (value.items.size() != 1 || value.items[0].name != "base64" ||
      value.items[0].kind != Kind::string) {
    return std::nullopt;
  }
  return from_base64(value.items[0].text);
}

}  // namespace weir::detail
