#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core/machines/stream/store.h"
#include "sim/world/world.h"

namespace weir::test {

/// A stream's or a queue's machine without its shell, with its files on a simulated drive.
template <class Machine, class Saved>
class LoneStore {
 public:
  LoneStore(const wire::Rules& rules, std::uint64_t segment_bytes) {
    load(Saved{stream::Store::State{{PartitionId(2), "things/0", segment_bytes}, rules}}, {});
  }

  Machine* operator->() { return &*machine_; }
  [[nodiscard]] PartitionTime now() const { return PartitionTime(elapsed_); }
  [[nodiscard]] const storage::Manifest& manifest() const { return files_->manifest(); }

  void pass(Duration time) {
    elapsed_ += time;
    machine_->advance(now(), WallTime(elapsed_));
    files_->flush();
  }

  Result<std::string> apply(const Bytes& command) {
    EXPECT_TRUE(machine_->admit(command, 1 << 20));
    pass({});
    Result<std::string> result = machine_->apply(command, WallTime(elapsed_));
    files_->flush();
    return result;
  }

  Result<std::string> publish(const std::vector<std::string>& payloads) {
    std::string run;
    for (const std::string& payload : payloads) run += encoded(payload).view();
    return apply(Bytes(std::move(run)));
  }

  void apply_internal(const stream::StoreCommand& order) {
    pass({});
    EXPECT_TRUE(machine_->apply_internal(encode(order)));
    files_->flush();
  }

  template <class Answer>
  Result<Answer> ask(const auto& query) {
    std::optional<Result<Bytes>> answer;
    machine_->query(encode(query), [&](Result<Bytes> body) { answer = std::move(body); });
    EXPECT_TRUE(world_.run_until([&] { return answer.has_value(); }));
    return answer.value().map([](const Bytes& body) { return decode<Answer>(body).value(); });
  }

  void run_until(const auto& done) { EXPECT_TRUE(world_.run_until(done)); }

  /// Lets the disk finish what it has begun.
  void settle() { world_.run_for(std::chrono::seconds(1)); }
  void resize(const table::Sizes& sizes) { table_->resize(sizes); }

  /// Goes on from what a checkpoint would hold. False if that changes what it saves or its digest.
  [[nodiscard]] bool reload() {
    const Bytes saved = machine_->save();
    const Digest digest = machine_->digest();
    load(decode<Saved>(saved).value(), files_->manifest());
    return machine_->digest() == digest && machine_->save() == saved;
  }

  static Bytes encoded(const std::string& payload) {
    return encode(Message{.topic = "t", .payload = payload});
  }

 private:
  void load(Saved saved, storage::Manifest manifest) {
    machine_.reset();
    table::State rows = table_ ? table_->save() : table::State();
    table_.reset();
    files_.emplace(volume_, GroupId(2), std::move(manifest));
    table_.emplace(std::move(rows), memory_, &*files_, PartitionId(2), trace::Tracer());
    machine_.emplace(std::move(saved), *files_, *table_, trace::Tracer());
  }

  sim::World world_;
  storage::Volume volume_{world_.add_host("n1").spawn().disk(), {}, [](const Error& why) {
                            ADD_FAILURE() << why.message;
                          }};
  std::optional<storage::FileSet> files_;
  table::Memory memory_;
  /// It is never started, and so stays in memory.
  std::optional<table::Table> table_;
  std::optional<Machine> machine_;
  Duration elapsed_{};
};

/// That of the batch's first message.
inline std::string payload_in(const wire::Batch& batch) {
  Message message;
  Decoder{batch.messages}(message);
  return message.payload.value();
}

}  // namespace weir::test
