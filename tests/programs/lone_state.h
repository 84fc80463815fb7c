#pragma once

#include "tests/core/lone_shell.h"
#include "tests/programs/partition.h"
#include "tests/programs/reducers.h"

namespace weir::test {

/// A partition of counters with its shell and its files. It starts with version 1 of the program.
class LoneState : public LoneShell {
 public:
  LoneState()
      : LoneShell(
            [this](partition::MachineKind, const Bytes& saved, storage::FileSet&,
                   table::Table& table) { return state::load(saved, table, programs_, {}); }) {}

  static Bytes first_state() {
    return state::first_state({1, detail::fingerprint_of<CounterV1>(), std::nullopt}, 0, 1);
  }

  template <class R>
  Result<std::int64_t> add(const std::string& key, std::int64_t amount) {
    const wire::ResponseBody answer =
        send(request(++producers_, Partition::call<R>(Add{key, amount})));
    const auto& result = std::get<wire::Written>(answer).receipt.result;
    if (const auto* error = std::get_if<Error>(&result)) return fail(*error);
    return decode_value<std::int64_t>(std::get<std::string>(result));
  }
  template <class R>
  Result<std::int64_t> read(const std::string& key) {
    return query(Partition::call<R>(key)).and_then([](const Bytes& answer) {
      return decode_value<std::int64_t>(answer.view());
    });
  }

 private:
  const Programs programs_{program<CounterV1>(), program<CounterV2>(), program<CounterV3>()};
  std::uint64_t producers_ = 0;
};

}  // namespace weir::test
