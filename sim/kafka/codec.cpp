#include "sim/kafka/codec.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "sim/kafka/octets.h"

namespace weir::sim::kafka {
namespace {

using Kind = Shape::Kind;

constexpr std::size_t kUuidBytes = 16;

/// Of a size, in the versions that are not flexible.
std::size_t size_width(const Shape& shape) { return shape.kind == Kind::string ? 2 : 4; }

Value usual_value(const Shape& shape, Version version) {
  if (shape.kind == Kind::number || shape.kind == Kind::boolean) return shape.usual;
  if (shape.kind == Kind::uuid) return std::string(kUuidBytes, '\0');
  if (shape.kind == Kind::fields) return Value(Fields());
  if (version >= shape.nullable_since) return {};
  return shape.kind == Kind::list ? Value(List()) : Value("");
}

struct Writer {
  void write(const Shape& shape, const Value& value) {
    if (value.is_null()) {
      const Value usual = usual_value(shape, version);
      return usual.is_null() ? write_size(shape, -1) : write(shape, usual);
    }
    switch (shape.kind) {
      case Kind::number:
      case Kind::boolean:
        return put_fixed(out, value.number(), shape.width);
      case Kind::string:
      case Kind::bytes:
        write_size(shape, std::ssize(value.text()));
        [[fallthrough]];
      case Kind::uuid:
        out += value.text();
        return;
      case Kind::list:
        write_size(shape, value.is_list() ? std::ssize(value.items()) : 1);
        if (!value.is_list()) return write(shape.parts.front(), value);
        for (const Value& item : value.items()) write(shape.parts.front(), item);
        return;
      case Kind::fields:
        return write_fields(shape, value);
    }
  }

  void write_size(const Shape& shape, std::int64_t size) {
    flexible ? put_varying(out, static_cast<std::uint64_t>(size + 1))
             : put_fixed(out, size, size_width(shape));
  }

  void write_fields(const Shape& shape, const Value& value) {
    for (const Field& field : value.fields()) {
      if (std::ranges::find(shape.parts, field.name, &Shape::name) == shape.parts.end())
        throw std::logic_error(fmt::format("A Kafka request has no field {}.", field.name));
    }
    const Value absent;
    for (const Shape& part : shape.parts) {
      const Value* given = value.find(part.name);
      if (part.is_in(version)) write(part, given != nullptr ? *given : absent);
    }
    write_tags();
  }

  void write_tags() {
    if (!flexible) return;
    const std::uint64_t count = tags != nullptr && tags->percent(10) ? 1 + tags->below(2) : 0;
    put_varying(out, count);
    for (std::uint64_t each = 0; each < count; ++each) {
      // The tags rise, and both they and the sizes may take two bytes.
      put_varying(out, 100 * (each + 1) + tags->below(100));
      const std::uint64_t size = tags->below(tags->percent(10) ? 200 : 4);
      put_varying(out, size);
      out.append(size, static_cast<char>(tags->next()));
    }
  }

  Version version;
  bool flexible;
  Rng* tags;
  std::string out{};
};

struct Reader {
  Value read(const Shape& shape) {
    if (shape.kind == Kind::fields) return read_fields(shape);
    if (shape.kind == Kind::uuid) return std::string(in.take(kUuidBytes));
    if (shape.kind == Kind::number || shape.kind == Kind::boolean) {
      const std::int64_t number = in.fixed(shape.width);
      require(shape.kind == Kind::number || number == 0 || number == 1, "a bad boolean");
      return number;
    }
    const std::int64_t size =
        flexible ? static_cast<std::int64_t>(in.varying() - 1) : in.fixed(size_width(shape));
    if (size == -1) {
      require(version >= shape.nullable_since, "a null where none may be");
      return {};
    }
    if (shape.kind != Kind::list) return std::string(in.take(size));
    require(size >= 0 && size <= std::ssize(in.rest()), "a list that does not fit");
    List items;
    items.reserve(static_cast<std::size_t>(size));
    while (std::ssize(items) < size) items.push_back(read(shape.parts.front()));
    return items;
  }

  Value read_fields(const Shape& shape) {
    Fields fields;
    fields.reserve(shape.parts.size());
    for (const Shape& part : shape.parts)
      fields.push_back({part.name, part.is_in(version) ? read(part) : usual_value(part, version)});
    skip_tags();
    return Value(std::move(fields));
  }

  void skip_tags() {
    std::uint64_t least = 0;
    for (std::uint64_t left = flexible ? in.varying() : 0; left > 0; --left) {
      const std::uint64_t tag = in.varying();
      require(tag >= std::exchange(least, tag + 1), "tags out of order");
      in.take(static_cast<std::int64_t>(in.varying()));
    }
  }

  Version version;
  bool flexible;
  Scanner in;
};

}  // namespace

Request Request::with(std::string_view name, Value value) const {
  Request changed = *this;
  changed.body.set(name, std::move(value));
  return changed;
}

std::string encode(const Request& request, Version version, std::int32_t correlation, Rng* tags) {
  constexpr std::string_view kClient = "sim";
  const Schema& schema = schema_of(request.api);
  Writer writer{version, version >= schema.flexible_since, tags};
  put_fixed(writer.out, static_cast<std::int16_t>(request.api), 2);
  put_fixed(writer.out, version, 2);
  put_fixed(writer.out, correlation, 4);
  // The client's name has a size of two bytes even in a flexible version.
  put_fixed(writer.out, std::ssize(kClient), 2);
  writer.out += kClient;
  writer.write_tags();
  writer.write(schema.request, request.body);
  return sized(writer.out);
}

Response decode(Api api, Version version, std::string_view frame) {
  const Schema& schema = schema_of(api);
  Reader reader{version, version >= schema.flexible_since, Scanner(frame)};
  try {
    const auto correlation = static_cast<std::int32_t>(reader.in.fixed(4));
    // A client must be able to read this header before it knows the server's versions.
    if (api != Api::api_versions) reader.skip_tags();
    Response response{correlation, reader.read(schema.response)};
    require(reader.in.rest().empty(), "bytes after the end");
    return response;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("{} That was in version {} of {}.", error.what(), version, schema.name));
  }
}

}  // namespace weir::sim::kafka
