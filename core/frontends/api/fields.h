#pragma once

#include <cstdint>
#include <exception>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/detail/json.h"
#include "weir/types.h"

namespace weir::api {

/// Ends the handling of a request.
struct Stop : std::exception {
  explicit Stop(Error error) : why(std::move(error)) {}
  Error why;
};

[[noreturn]] inline void reject(std::string why) {
  throw Stop({ErrorCode::invalid_argument, std::move(why)});
}

template <class T>
T must(Result<T> result) {
  if (!result) throw Stop(std::move(result.error()));
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// Reads the members of a JSON object. Those from a URL are strings, and a list's name is repeated
/// there. A null counts as absent. Every method throws `Stop` at a value of the wrong form.
class Fields {
 public:
  explicit Fields(const detail::JsonValue& object) : object_(&object) {}

  /// Refuses a member that `known` does not name. `known` is as `Route::fields`.
  void expect_only(std::string_view known) const;

  [[nodiscard]] const detail::JsonValue* find(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] std::string required(std::string_view name) const;
  /// NAME, or NAME_base64.
  [[nodiscard]] std::optional<std::string> bytes(const std::string& name) const;
  /// The items of a list, of which there may be just one.
  [[nodiscard]] std::vector<const detail::JsonValue*> items(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name, bool otherwise = false) const;
  /// At most `most`, and zero too.
  [[nodiscard]] std::optional<Duration> duration(std::string_view name,
                                                 Duration most = Duration::max()) const;

  template <class T>
  [[nodiscard]] std::optional<T> number(std::string_view name, T least = 0,
                                        T most = std::numeric_limits<T>::max()) const {
    return count(name, least, most);
  }

  /// What `parse` makes of the text.
  template <class Parse>
  [[nodiscard]] auto parsed(std::string_view name, Parse parse) const {
    using Value = typename std::invoke_result_t<Parse, const std::string&>::value_type;
    const std::optional<std::string> given = text(name);
    return given ? std::optional<Value>(must(parse(*given).map_error(blame(name)))) : std::nullopt;
  }

  /// Likewise, but null, 0 and "none" give zero, which stands for no limit.
  template <class Parse>
  [[nodiscard]] auto limit(std::string_view name, Parse parse) const {
    using Value = typename std::invoke_result_t<Parse, const std::string&>::value_type;
    return lifts(name) ? std::optional(Value()) : parsed(name, parse);
  }

 private:
  struct Blame {
    std::string_view name;
    Error operator()(const Error& why) const;
  };
  static Blame blame(std::string_view name) { return {name}; }

  [[nodiscard]] std::optional<std::uint64_t> count(std::string_view name, std::uint64_t least,
                                                   std::uint64_t most) const;
  [[nodiscard]] bool lifts(std::string_view name) const;

  const detail::JsonValue* object_;
};

/// One entry of `Route::fields`: a name, then `:` and the name of its description if that differs,
/// and `!` if it is required.
struct FieldName {
  std::string_view name;
  std::string_view described_as;
  bool required = false;
};

std::vector<FieldName> field_names(std::string_view list);

/// Undoes a URL's percent-encoding.
std::string decode_url(std::string_view text);
/// Adds a URL's query to an object.
void add_query(detail::JsonValue& object, std::string_view query);

}  // namespace weir::api
