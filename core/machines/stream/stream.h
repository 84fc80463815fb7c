#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/base/trace.h"
#include "core/machines/stream/segments.h"
#include "core/partition/machine.h"

namespace weir::stream {

/// One partition of a stream. Its messages are in its files; its state only says where.
class Stream final : public partition::Machine {
 public:
  struct Segment {
    Offset first;
    WallTime newest;
    void serialize(auto& archive) { archive(first, newest); }
  };

  struct State {
    PartitionId partition;
    std::uint64_t segment_bytes = 0;
    Offset next{};
    std::vector<Segment> segments{};
    /// The position of the last segment's last indexed frame.
    std::uint64_t indexed = 0;
    Digest digest{};
    void serialize(auto& archive) {
      archive(partition, segment_bytes, next, segments, indexed, digest);
    }
  };

  Stream(State state, storage::FileSet& files, trace::Tracer tracer)
      : state_(std::move(state)), files_(files), tracer_(tracer) {}

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  Result<void> obey(const Bytes& /*order*/) override { return {}; }
  [[nodiscard]] partition::Readiness readiness(const Bytes& query) const override;
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] Bytes save() const override { return encode(state_); }
  [[nodiscard]] Digest digest() const override { return state_.digest; }

 private:
  void roll();
  void fetch(const wire::Fetch& request, Completion<Bytes> done);
  void seek(WallTime time, Completion<Bytes> done);
  void read(Offset segment, std::variant<Offset, WallTime> from, std::uint64_t max_bytes,
            Completion<std::vector<wire::Batch>> done);

  State state_;
  storage::FileSet& files_;
  trace::Tracer tracer_;
  std::shared_ptr<Bookmarks> bookmarks_ = std::make_shared<Bookmarks>();
};

}  // namespace weir::stream
