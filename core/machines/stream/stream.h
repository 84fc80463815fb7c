#pragma once

#include <cstdint>

#include "core/machines/stream/consumers.h"
#include "core/machines/stream/kept_results.h"
#include "core/machines/stream/store.h"
#include "core/routing/type_filter.h"

namespace weir::stream {

/// One partition of a stream. Its rules' `max_bytes` is this partition's share.
class Stream final : public Store {
 public:
  struct Saved {
    Store::State store;
    Consumers::State consumers{};
    /// The messages before this have been deleted, though their segment may remain.
    Offset trimmed{};
    void serialize(auto& archive) { archive(store, consumers, trimmed); }
  };

  Stream(Saved saved, storage::FileSet& files, table::Table& table, trace::Tracer tracer)
      : Store(std::move(saved.store), files, tracer),
        consumers_(std::move(saved.consumers), table, tracer),
        trimmed_(saved.trimmed),
        table_(table),
        fetch_bytes_(files.volume().caps().fetch_bytes) {
    if (log().state().label.starts_with("$result/")) results_.emplace(table);
  }

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  void fetch(const Bytes& command) override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  Result<std::string> apply_whole(const Bytes& run, WallTime stamp) override;
  [[nodiscard]] partition::Forecast forecast() const override;
  [[nodiscard]] std::vector<LeaseOwnerId> lease_owners() const override {
    return consumers_.lease_owners();
  }
  void release(LeaseOwnerId lease_owner) override {
    consumers_.release(lease_owner);
    consumers_.put_away_idle();
  }
  [[nodiscard]] bool releases_when_silent() const override { return true; }
  void on_restored() override {
    Store::on_restored();
    consumers_.renew_generations(partition::kNumbersSkippedAtRestore);
  }
  [[nodiscard]] std::optional<PartitionTime> next_due() const override;
  [[nodiscard]] partition::Readiness readiness(const Bytes& query) const override;
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] std::vector<partition::ConsumerLag> lags() const override;
  [[nodiscard]] Bytes save() const override {
    return encode(fields_of<Saved>(saved(), consumers_.state(), trimmed_));
  }
  [[nodiscard]] Digest digest() const override {
    return Digest(mix(stored_digest().value, consumers_.digest().value + trimmed_.value));
  }

 private:
  /// With `mixed`, the run's messages may have come by different protocols.
  Offset store(const Bytes& run, WallTime stamp, bool mixed);
  /// The size at which its rules close a segment.
  [[nodiscard]] std::uint64_t segment_limit() const;
  [[nodiscard]] bool is_segment_over() const;
  Result<Offset> trim(Offset before);
  /// Null if the partition does not hold the offset.
  [[nodiscard]] const MessageLog::Segment* segment_with(Offset offset) const {
    return offset < trimmed_ ? nullptr : log().find(offset);
  }
  void enforce() override;
  [[nodiscard]] Offset earliest() const;
  void read(const wire::Fetch& request, Completion<Bytes> done) const;
  void excerpt(const wire::GetExcerpt& request, Completion<Bytes> done) const;
  void seek(WallTime time, Completion<Bytes> done) const;
  void seek(const wire::SeekStamp& request, Completion<Bytes> done) const;
  [[nodiscard]] bool has_grown(const wire::Scan& request) const {
    return request.partitions != 0 && request.partitions < partitions();
  }
  void scan(wire::Scan request, Completion<Bytes> done);
  [[nodiscard]] wire::Bounds bounds() const { return {earliest(), log().next()}; }
  [[nodiscard]] partition::Readiness scan_readiness(const wire::Scan& request) const;
  Result<routing::TypeFilter> type_filter(const std::string& expression);

  Consumers consumers_;
  Offset trimmed_;
  const table::Table& table_;
  std::optional<KeptResults> results_;
  std::uint64_t fetch_bytes_;
  /// A cache of compiled type filters, which is not part of the replicated state.
  std::map<std::string, routing::TypeFilter> type_filters_;
};

}  // namespace weir::stream
