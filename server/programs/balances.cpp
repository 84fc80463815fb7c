#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <limits>

#include "server/programs/json_request.h"
#include "server/programs/stock.h"

namespace weir {
namespace programs {
namespace {

constexpr std::int64_t kMaxBalance = std::numeric_limits<std::int64_t>::max();

Result<std::int64_t> delta_in(std::string_view command) {
  const Result<Json> request = parse_request(command);
  if (!request) return fail(request.error());
  if (Result<void> shape = expect_fields(*request, {"account", "delta"}); !shape) {
    return fail(shape.error());
  }
  const Json& delta = request->at("delta");
  if (!delta.is_number_integer()) {
    return fail(ErrorCode::invalid_argument, "\"delta\" must be an integer of at most 64 bits");
  }
  if (delta.is_number_unsigned() && delta.get<std::uint64_t>() > std::uint64_t{kMaxBalance}) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("overflow: \"delta\" is above the limit of {}", kMaxBalance));
  }
  return delta.get<std::int64_t>();
}

/// A state is the balance in decimal. An empty account has none, and so takes no room.
class BalancesProgram final : public Program {
 public:
  [[nodiscard]] Fingerprint fingerprint() const override {
    return {"balances", 1, Scope::key, "json"};
  }
  [[nodiscard]] Result<std::string> command_key(std::string_view command) const override {
    return key_field(command, "account");
  }
  [[nodiscard]] Result<std::string> query_key(std::string_view query) const override {
    return key_field(query, "account");
  }

  [[nodiscard]] Result<Transition> apply(StateBytes state,
                                         std::string_view command) const override {
    const Result<std::int64_t> delta = delta_in(command);
    if (!delta) return fail(delta.error());
    std::int64_t balance = 0;
    if (state) std::from_chars(state->data(), state->data() + state->size(), balance);
    if (*delta < -balance) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("overdraft: the balance is {}, and the delta {}", balance, *delta));
    }
    if (*delta > kMaxBalance - balance) {
      return fail(ErrorCode::invalid_argument,
                  fmt::format("overflow: the balance is {}, the delta {}, and the limit {}",
                              balance, *delta, kMaxBalance));
    }
    balance += *delta;
    Transition next{std::nullopt, std::to_string(balance)};
    if (balance != 0) next.state = next.result;
    return next;
  }

  [[nodiscard]] Result<std::string> query(StateBytes state, std::string_view query) const override {
    const Result<Json> request = parse_request(query);
    if (!request) return fail(request.error());
    if (Result<void> shape = expect_fields(*request, {"account"}); !shape) {
      return fail(shape.error());
    }
    return std::string(state.value_or("0"));
  }
};

}  // namespace
}  // namespace programs

std::shared_ptr<const Program> balances_program() {
  return std::make_shared<programs::BalancesProgram>();
}

}  // namespace weir
