#pragma once

// The simulator's Kafka clients share no code with the front end, so that a mistake in its encoding
// cannot cancel out.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sim/kafka/status.h"

namespace weir::sim::kafka {

class Value;
struct Field;
using List = std::vector<Value>;
using Fields = std::vector<Field>;

/// A message or a part of one: null, a number, bytes, a list, or named fields. Reading it as what
/// it is not throws.
class Value {
 public:
  Value();
  template <std::integral Number>
  Value(Number number) : Value(Tag(), static_cast<std::int64_t>(number)) {}
  Value(const char* text);
  Value(std::string text);
  Value(List items);
  Value(std::initializer_list<Field> fields);
  explicit Value(Fields fields);
  // Out of line, since each request is built from many.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  [[nodiscard]] bool is_null() const { return std::holds_alternative<std::monostate>(held_); }
  [[nodiscard]] bool is_list() const { return std::holds_alternative<List>(held_); }
  [[nodiscard]] std::int64_t number() const;
  [[nodiscard]] std::int32_t int32() const { return static_cast<std::int32_t>(number()); }
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const List& items() const;
  [[nodiscard]] const Fields& fields() const;

  [[nodiscard]] std::size_t size() const { return items().size(); }
  [[nodiscard]] const Value& at(std::size_t index) const;
  /// Null if there is no such field.
  [[nodiscard]] const Value* find(std::string_view name) const;
  const Value& operator[](std::string_view name) const;
  void set(std::string_view name, Value value);
  /// The field `error`.
  [[nodiscard]] Status status() const { return static_cast<Status>((*this)["error"].number()); }
  /// The first of `topics`, and the first of its `partitions`.
  [[nodiscard]] const Value& topic() const { return (*this)["topics"].at(0); }
  [[nodiscard]] const Value& partition() const { return topic()["partitions"].at(0); }

  /// For people.
  [[nodiscard]] std::string describe() const;
  bool operator==(const Value& other) const;

 private:
  struct Tag {};
  Value(Tag /*tag*/, std::int64_t number);
  template <class Kind>
  const Kind& as(std::string_view kind) const;

  std::variant<std::monostate, std::int64_t, std::string, List, Fields> held_;
};

struct Field {
  /// A literal.
  std::string_view name;
  Value value;

  friend bool operator==(const Field&, const Field&) = default;
};

}  // namespace weir::sim::kafka
