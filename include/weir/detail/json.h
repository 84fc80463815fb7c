#pragma once

// Applications' types as JSON, by way of their `serialize` (docs/formats.md). Not part of the API.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/detail/archive.h"
#include "weir/fields.h"

namespace weir::detail {

template <class T>
concept Named = requires { T::kWeirFieldNames; };

/// How deep arrays and objects may nest.
inline constexpr unsigned kMaxJsonDepth = 256;

struct JsonValue {
  enum class Kind : std::uint8_t { null, boolean, number, string, array, object };

  Kind kind = Kind::null;
  /// A string's content, or a boolean or a number as it was written.
  std::string text{};
  /// Its name, if it is a member of an object.
  std::string name{};
  std::vector<JsonValue> items{};
};

/// Refuses an object that has a name twice.
Result<JsonValue> parse_json(std::string_view text, std::size_t max_values = SIZE_MAX);
/// Without blanks, as an application writes it. Numbers stay as they were written.
void append_json(std::string& out, const JsonValue& value);
bool is_json_text(std::string_view bytes);
/// Appends a string, or `{"base64": ...}` for bytes that are not UTF-8.
void append_json_bytes(std::string& out, std::string_view bytes);
std::optional<std::string> bytes_in(const JsonValue& value);

/// The archive starts a struct with its size, which no JSON text of under 144 MiB can seem to.
inline bool is_archived_struct(std::string_view bytes) {
  std::uint32_t size = 0;
  if (bytes.size() < sizeof size) return false;
  std::memcpy(&size, bytes.data(), sizeof size);
  return size == bytes.size() - sizeof size;
}

/// Removes the first name from a list of `WEIR_FIELDS`.
constexpr std::string_view take_field_name(std::string_view& names) {
  names.remove_prefix(std::min(names.find_first_not_of(", "), names.size()));
  const std::string_view name = names.substr(0, names.find_first_of(", "));
  names.remove_prefix(name.size());
  return name;
}

template <class T>
inline constexpr bool kIsBytes = std::is_same_v<T, Bytes> || std::is_same_v<T, std::string> ||
                                 std::is_same_v<T, std::string_view>;
template <class T>
inline constexpr bool kIsList =
    kIs<T, std::vector> || kIs<T, std::deque> || kIs<T, std::set> || kIs<T, std::map>;
template <class T>
inline constexpr bool kMayBeNull = kIs<T, std::optional> || std::is_same_v<T, std::monostate>;
template <class T>
concept MapOfTexts = kIs<T, std::map> && std::is_same_v<typename T::key_type, std::string>;

class JsonWriter {
 public:
  /// Throws `std::length_error` if the value nests too deep.
  template <class T>
  static std::string text_of(const T& value) {
    JsonWriter writer;
    writer.put(value);
    return std::move(writer.out_);
  }

  /// The archive's side: the fields of a struct.
  template <class... T>
  void operator()(const T&... fields) {
    ((begin_item(), put(fields)), ...);
  }

 private:
  void begin_item() {
    if (out_.back() != '[' && out_.back() != '{') out_ += ',';
    if (names_.data() == nullptr) return;
    if (names_.empty()) throw std::logic_error("a type has more fields than its WEIR_FIELDS names");
    append_json_bytes(out_, take_field_name(names_));
    out_ += ':';
  }

  /// `brackets` are the two ends.
  void nest(std::string_view brackets, std::string_view names, const auto& fill) {
    if (++depth_ > kMaxJsonDepth) throw std::length_error("a value nests too deep for JSON");
    const std::string_view outer = std::exchange(names_, names);
    out_ += brackets.front();
    fill();
    out_ += brackets.back();
    names_ = outer;
    --depth_;
  }

  template <class T>
  void put_number(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      if (__builtin_isnan(value)) return append_json_bytes(out_, "nan");
      if (__builtin_isinf(value)) return append_json_bytes(out_, value < 0 ? "-inf" : "inf");
    }
    std::array<char, 32> digits{};
    out_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }

  template <class T>
  void put_list(const T& list) {
    if constexpr (MapOfTexts<T>) {
      if (std::ranges::all_of(list, [](const auto& each) { return is_json_text(each.first); })) {
        return nest("{}", {}, [&] {
          for (const auto& [name, value] : list) {
            (*this)(name);
            out_ += ':';
            put(value);
          }
        });
      }
    }
    nest("[]", {}, [&] {
      for (const typename T::value_type& element : list) (*this)(element);
    });
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      out_ += value ? "true" : "false";
    } else if constexpr (std::is_same_v<T, char>) {
      put_number(static_cast<unsigned char>(value));
    } else if constexpr (std::is_enum_v<T>) {
      put(static_cast<std::underlying_type_t<T>>(value));
    } else if constexpr (std::is_arithmetic_v<T>) {
      put_number(+value);
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      out_ += "null";
    } else if constexpr (kIs<T, Number>) {
      put(value.value);
    } else if constexpr (kIs<T, std::chrono::duration>) {
      put(value.count());
    } else if constexpr (kIs<T, std::chrono::time_point>) {
      put(value.time_since_epoch());
    } else if constexpr (kIsBytes<T>) {
      append_json_bytes(out_, {value.data(), value.size()});
    } else if constexpr (kIs<T, std::optional>) {
      if (!value) return put(std::monostate());
      kMayBeNull<typename T::value_type> ? put(std::tie(*value)) : put(*value);
    } else if constexpr (kIs<T, std::variant>) {
      const std::size_t index = value.index();
      std::visit([&](const auto& held) { this->put(std::tie(index, held)); }, value);
    } else if constexpr (kIs<T, std::pair> || kIs<T, std::tuple>) {
      nest("[]", {}, [&] { std::apply(*this, value); });
    } else if constexpr (kIsList<T> || kIsArray<T>) {
      put_list(value);
    } else if constexpr (Named<T>) {
      nest("{}", T::kWeirFieldNames, [&] { serialize_struct(*this, const_cast<T&>(value)); });
    } else {
      nest("[]", {}, [&] { serialize_struct(*this, const_cast<T&>(value)); });
    }
  }

  std::string out_;
  /// Of the fields that are still to come, in a struct that names them. Otherwise null.
  std::string_view names_;
  unsigned depth_ = 0;
};

/// Who wrote a text. A program's unknown field is a later version's, and a person's may be a slip.
enum class Author : std::uint8_t { program, person };

class JsonReader {
 public:
  template <class T>
  static Result<T> value_of(std::string_view text, Author author) {
    const Result<JsonValue> parsed = parse_json(text);
    if (!parsed) return fail(parsed.error());
    JsonReader reader(author);
    T value{};
    reader.get(*parsed, value);
    if (reader.complaint_.empty()) return value;
    return fail(ErrorCode::invalid_argument, std::move(reader.complaint_));
  }

  /// The archive's side: the fields of a struct. Those that are missing keep their defaults.
  template <class... T>
  void operator()(T&... fields) {
    (get_field(fields), ...);
  }

 private:
  using Kind = JsonValue::Kind;

  /// The struct that is being read.
  struct Frame {
    const JsonValue* json = nullptr;
    std::string_view names{};
    std::size_t found = 0;
    bool lacks_any = false;
  };

  explicit JsonReader(Author author) : author_(author) {}

  bool require(bool holds, std::string_view what) {
    if (!holds && complaint_.empty()) {
      complaint_ = path_.empty() ? "the value " : "the field '" + path_ + "' ";
      complaint_.append(what);
    }
    return holds;
  }

  template <class T>
  void get_field(T& field) {
    const std::vector<JsonValue>& items = frame_.json->items;
    if (frame_.json->kind == Kind::array) {
      if (frame_.found < items.size()) get(items[frame_.found++], field);
      return;
    }
    const std::string_view name = take_field_name(frame_.names);
    const auto member = std::ranges::find(items, name, &JsonValue::name);
    if (member == items.end()) {
      frame_.lacks_any = true;
      return;
    }
    ++frame_.found;
    const std::size_t outer = path_.size();
    path_.append(outer == 0 ? "" : ".").append(name);
    get(*member, field);
    path_.resize(outer);
  }

  static bool lists(std::string_view names, std::string_view name) {
    while (!names.empty()) {
      if (take_field_name(names) == name) return true;
    }
    return false;
  }

  template <class T>
  void get_struct(const JsonValue& json, T& value) {
    std::string_view names;
    if constexpr (Named<T>) names = T::kWeirFieldNames;
    // A named struct may have been written as an array, before it had its names.
    if (!require((Named<T> && json.kind == Kind::object) || json.kind == Kind::array,
                 Named<T> ? "must be an object" : "must be an array")) {
      return;
    }
    const Frame outer = std::exchange(frame_, Frame{&json, names});
    serialize_struct(*this, value);
    const Frame own = std::exchange(frame_, outer);
    if (author_ == Author::program || !own.lacks_any) return;
    const auto stray = std::ranges::find_if(
        json.items, [names](const JsonValue& each) { return !lists(names, each.name); });
    if (stray == json.items.end()) return;
    require(false, "has the unknown field '" + stray->name.substr(0, 100) + "'; its fields are " +
                       std::string(names));
  }

  template <class T>
  void get_number(const JsonValue& json, T& value) {
    const std::string& text = json.text;
    std::conditional_t<std::is_floating_point_v<T>, T,
                       std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>
        wide{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), wide);
    const bool read = error == std::errc() && end == text.data() + text.size();
    value = static_cast<T>(wide);
    if constexpr (std::is_floating_point_v<T>) {
      require(read && (json.kind == Kind::number || !__builtin_isfinite(wide)), "must be a number");
    } else if (!read || json.kind != Kind::number || value != wide) {
      require(false, "must be a whole number from " +
                         std::to_string(+std::numeric_limits<T>::min()) + " to " +
                         std::to_string(+std::numeric_limits<T>::max()));
    }
  }

  bool require_array(const JsonValue& json, std::size_t size) {
    return (json.kind == Kind::array && json.items.size() == size) ||
           require(false, "must be an array of " + std::to_string(size));
  }

  template <class Variant, std::size_t... Index>
  void get_variant(const JsonValue& json, Variant& value, std::index_sequence<Index...> /*all*/) {
    std::size_t index = 0;
    if (!require_array(json, 2)) return;
    get(json.items[0], index);
    if (!require(index < sizeof...(Index), "has an unknown alternative")) return;
    ((index == Index ? get(json.items[1], value.template emplace<Index>()) : void()), ...);
  }

  template <class T>
  void get_list(const JsonValue& json, T& list) {
    list.clear();
    if constexpr (MapOfTexts<T>) {
      if (json.kind == Kind::object) {
        for (const JsonValue& each : json.items) get(each, list[each.name]);
        return;
      }
    }
    if (!require(json.kind == Kind::array,
                 MapOfTexts<T> ? "must be an object" : "must be an array"))
      return;
    for (const JsonValue& each : json.items) {
      auto element = [] {
        if constexpr (kIs<T, std::map>) {
          return std::pair<typename T::key_type, typename T::mapped_type>();
        } else {
          return typename T::value_type();
        }
      }();
      get(each, element);
      if (!complaint_.empty()) return;
      list.insert(list.end(), std::move(element));
    }
  }

  template <class T>
  void get(const JsonValue& json, T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = require(json.kind == Kind::boolean, "must be true or false") && json.text == "true";
    } else if constexpr (std::is_same_v<T, char>) {
      value = static_cast<char>(converted<unsigned char>(json));
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(converted<std::underlying_type_t<T>>(json));
    } else if constexpr (std::is_arithmetic_v<T>) {
      get_number(json, value);
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      require(json.kind == Kind::null, "must be null");
    } else if constexpr (kIs<T, Number>) {
      get(json, value.value);
    } else if constexpr (kIs<T, std::chrono::duration>) {
      value = T(converted<typename T::rep>(json));
    } else if constexpr (kIs<T, std::chrono::time_point>) {
      value = T(converted<typename T::duration>(json));
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      require(false, "is a view, which cannot be decoded");
    } else if constexpr (kIsBytes<T>) {
      std::optional<std::string> bytes = bytes_in(json);
      if (require(bytes.has_value(), "must be a string")) value = T(std::move(*bytes));
    } else if constexpr (kIs<T, std::optional>) {
      value.reset();
      if (json.kind == Kind::null) return;
      if (!kMayBeNull<typename T::value_type>) return get(json, value.emplace());
      if (require_array(json, 1)) get(json.items.front(), value.emplace());
    } else if constexpr (kIs<T, std::variant>) {
      get_variant(json, value, std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (kIs<T, std::pair> || kIs<T, std::tuple> || kIsArray<T>) {
      if (!require_array(json, std::tuple_size_v<T>)) return;
      auto next = json.items.begin();
      if constexpr (kIsArray<T>) {
        for (auto& element : value) get(*next++, element);
      } else {
        std::apply([&](auto&... parts) { (this->get(*next++, parts), ...); }, value);
      }
    } else if constexpr (kIsList<T>) {
      get_list(json, value);
    } else {
      get_struct(json, value);
    }
  }

  template <class T>
  T converted(const JsonValue& json) {
    T value{};
    get(json, value);
    return value;
  }

  Author author_;
  Frame frame_;
  std::string path_;
  std::string complaint_;
};

}  // namespace weir::detail
