#include "sim/kafka/value.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace weir::sim::kafka {

Value::Value() = default;
Value::Value(Tag /*tag*/, std::int64_t number) : held_(number) {}
Value::Value(const char* text) : held_(std::string(text)) {}
Value::Value(std::string text) : held_(std::move(text)) {}
Value::Value(List items) : held_(std::move(items)) {}
Value::Value(std::initializer_list<Field> fields) : held_(Fields(fields)) {}
Value::Value(Fields fields) : held_(std::move(fields)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

template <class Kind>
const Kind& Value::as(std::string_view kind) const {
  if (const auto* held = std::get_if<Kind>(&held_)) return *held;
  throw std::runtime_error(fmt::format("A Kafka message has {} in place of {}.", describe(), kind));
}

std::int64_t Value::number() const { return as<std::int64_t>("a number"); }
const std::string& Value::text() const { return as<std::string>("bytes"); }
const List& Value::items() const { return as<List>("a list"); }
const Fields& Value::fields() const { return as<Fields>("fields"); }

const Value& Value::at(std::size_t index) const {
  if (index < size()) return items()[index];
  throw std::runtime_error(
      fmt::format("A Kafka message lacks element {} in {}.", index, describe()));
}

const Value* Value::find(std::string_view name) const {
  for (const Field& field : fields()) {
    if (field.name == name) return &field.value;
  }
  return nullptr;
}

const Value& Value::operator[](std::string_view name) const {
  if (const Value* found = find(name)) return *found;
  throw std::logic_error(fmt::format("There is no field {} in {}.", name, describe()));
}

void Value::set(std::string_view name, Value value) {
  if (is_null()) held_ = Fields();
  auto& all = std::get<Fields>(held_);
  std::erase_if(all, [name](const Field& field) { return field.name == name; });
  all.push_back({name, std::move(value)});
}

std::string Value::describe() const {
  if (is_null()) return "null";
  if (const auto* held = std::get_if<std::int64_t>(&held_)) return std::to_string(*held);
  if (const auto* held = std::get_if<std::string>(&held_)) return '"' + *held + '"';
  std::string inside;
  if (is_list()) {
    for (const Value& item : items()) inside += ' ' + item.describe();
    return fmt::format("[{} ]", inside);
  }
  for (const auto& [name, value] : fields())
    inside += fmt::format(" {}={}", name, value.describe());
  return fmt::format("{{{} }}", inside);
}

bool Value::operator==(const Value& other) const { return held_ == other.held_; }

}  // namespace weir::sim::kafka
