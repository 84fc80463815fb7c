#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "core/machines/state/load.h"
#include "weir/reducer.h"

namespace weir::test {

using testing::AllOf;
using testing::HasSubstr;

inline Bytes call_for(const Fingerprint& fingerprint, std::string body) {
  return encode(
      wire::StateCall{fingerprint.version, wire::hash_of(fingerprint), Bytes(std::move(body))});
}

template <class T>
std::string reason(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

/// A state's machine with a table in memory. It starts with the first of its programs.
class Partition {
 public:
  explicit Partition(Programs held, const state::Limits& limits = {}, std::uint32_t partitions = 1)
      : programs(std::move(held)) {
    load(state::first_state({1, first(), std::nullopt}, 0, partitions, limits), {.started = true});
  }

  /// Of the machine and its rows.
  [[nodiscard]] Digest digest() const {
    return Digest(mix(machine->digest().value, table->digest().value));
  }
  [[nodiscard]] Fingerprint first() const { return programs.front()->fingerprint(); }

  Result<std::string> apply(const std::string& command) {
    return machine->apply(call_for(first(), command), WallTime());
  }
  Result<std::string> query(const std::string& body) { return ask(call_for(first(), body)); }

  template <class R>
  Result<detail::OutputOf<R>> execute(const detail::CommandOf<R>& command) {
    return machine->apply(call<R>(command), WallTime())
        .and_then(detail::decode_for<R, detail::OutputOf<R>>);
  }
  template <class R>
  Result<detail::AnswerOf<R>> read(const detail::QueryOf<R>& body) {
    return ask(call<R>(body)).and_then(detail::decode_for<R, detail::AnswerOf<R>>);
  }
  template <class R>
  static Bytes call(const auto& body) {
    return call_for(detail::fingerprint_of<R>(), detail::encode_for<R>(body));
  }

  void restart() {
    const Bytes saved = machine->save();
    const Digest before = digest();
    load(saved, table->save());
    EXPECT_EQ(digest(), before);
    EXPECT_TRUE(machine->save() == saved);
  }

  Programs programs;
  table::Memory memory;
  std::unique_ptr<table::Table> table;
  std::unique_ptr<partition::Machine> machine;

 private:
  void load(const Bytes& saved, table::State rows) {
    machine.reset();
    table = std::make_unique<table::Table>(std::move(rows), memory, nullptr, PartitionId(2),
                                           trace::Tracer());
    machine = state::load(saved, *table, programs, {}).value();
  }
  Result<std::string> ask(const Bytes& call) {
    Result<std::string> answer = fail(ErrorCode::unavailable, "no answer");
    machine->query(call, [&](const Result<Bytes>& body) {
      answer = body.map([](const Bytes& bytes) { return std::string(bytes.view()); });
    });
    return answer;
  }
};

}  // namespace weir::test
