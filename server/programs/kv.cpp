#include <fmt/core.h>

#include "server/programs/json_request.h"
#include "server/programs/stock.h"

namespace weir {
namespace programs {
namespace {

Result<void> check_kv_command(const Json& request, std::string_view op) {
  if (op == "get" || op == "delete") return expect_fields(request, {"op", "key"});
  if (op == "put") return expect_fields(request, {"op", "key", "value"});
  if (op == "cas") return expect_fields(request, {"op", "key", "expect", "value"});
  return fail(ErrorCode::invalid_argument,
              fmt::format("\"op\" must be get, put, delete or cas, not \"{}\"", op));
}

/// A state is the value as compact JSON with sorted fields, so equal values have equal bytes.
class KvProgram final : public Program {
 public:
  [[nodiscard]] Fingerprint fingerprint() const override { return {"kv", 1, Scope::key, "json"}; }
  [[nodiscard]] Result<std::string> command_key(std::string_view command) const override {
    return key_field(command, "key");
  }
  [[nodiscard]] Result<std::string> query_key(std::string_view query) const override {
    return key_field(query, "key");
  }

  [[nodiscard]] Result<Transition> apply(StateBytes state,
                                         std::string_view command) const override {
    const Result<Json> request = parse_request(command);
    if (!request) return fail(request.error());
    const Result<std::string> op = string_field(*request, "op");
    if (!op) return fail(op.error());
    if (Result<void> shape = check_kv_command(*request, *op); !shape) return fail(shape.error());

    const std::string_view held = state.value_or("null");
    if (*op == "get") return Transition{std::optional<std::string>(state), std::string(held)};
    if (*op == "delete") return Transition{std::nullopt, state ? "true" : "false"};
    if (*op == "cas" && request->at("expect").dump() != held) {
      return fail(ErrorCode::invalid_argument, fmt::format("mismatch: the key holds {}", held));
    }
    const Json& value = request->at("value");
    if (value.is_null()) return Transition{std::nullopt, "true"};
    return Transition{value.dump(), "true"};
  }

  [[nodiscard]] Result<std::string> query(StateBytes state, std::string_view query) const override {
    const Result<Json> request = parse_request(query);
    if (!request) return fail(request.error());
    if (Result<void> shape = expect_fields(*request, {"key"}); !shape) return fail(shape.error());
    return std::string(state.value_or("null"));
  }
};

}  // namespace
}  // namespace programs

std::shared_ptr<const Program> kv_program() { return std::make_shared<programs::KvProgram>(); }

}  // namespace weir
