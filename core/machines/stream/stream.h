#pragma once

#include <cstdint>
#include <limits>

#include "core/machines/stream/store.h"

namespace weir::stream {

/// One partition of a stream. Its rules' `max_bytes` is this partition's share.
class Stream final : public Store {
 public:
  Stream(State state, storage::FileSet& files, trace::Tracer tracer)
      : Store(std::move(state), files, tracer) {}

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override {
    return check_run(command, max_message_bytes);
  }
  Result<std::string> apply(const Bytes& command, WallTime stamp) override {
    return encode_string(store(command, stamp));
  }
  [[nodiscard]] std::optional<PartitionTime> next_due() const override;
  [[nodiscard]] partition::Readiness readiness(const Bytes& query) const override;
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] Bytes save() const override { return encode(saved()); }
  [[nodiscard]] Digest digest() const override { return stored_digest(); }
  [[nodiscard]] std::uint64_t room() const override {
    return std::numeric_limits<std::uint64_t>::max();
  }

 private:
  Offset store(const Bytes& run, WallTime stamp) override;
  void enforce() override;
  [[nodiscard]] Offset earliest() const;
  void fetch(const wire::Fetch& request, Completion<Bytes> done) const;
  void seek(WallTime time, Completion<Bytes> done) const;
};

}  // namespace weir::stream
