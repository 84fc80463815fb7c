#pragma once

#include <cstdint>
#include <vector>

#include "core/base/trace.h"
#include "core/machines/catalog/catalog.h"
#include "core/partition/machine.h"

namespace weir::catalog {

/// The controller's word on a handoff. It is ignored unless the handoff is in the right phase, so
/// commit and abort exclude each other whoever asks, and however late.
struct Ruling {
  enum class Kind : std::uint8_t {
    commit,   ///< A quorum of the target has just what the frozen source has.
    abort,    ///< They differ.
    restart,  ///< The source has been frozen for too long.
    end,      ///< The target is active, or the source has thawed.
  };

  HandoffId handoff;
  Kind kind = Kind::abort;
  void serialize(auto& archive) { archive(handoff, kind); }
};

/// Applies administrators' commands, and orders that are lists of `Ruling`, to the catalog.
class CatalogMachine final : public partition::Machine {
 public:
  CatalogMachine(Catalog catalog, trace::Tracer tracer);

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }

  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  Result<void> obey(const Bytes& order) override;
  [[nodiscard]] partition::Readiness readiness(const Bytes& /*query*/) const override {
    return partition::Readiness::settled;
  }
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] Bytes save() const override { return encode(catalog_); }
  [[nodiscard]] Digest digest() const override;

 private:
  Result<void> change(const wire::CreateStream& command);
  Result<void> change(const wire::DeleteStream& command);
  Result<void> change(const wire::BeginHandoff& command);
  Result<void> change(const wire::AbortHandoff& command);
  Result<Partition*> find(const wire::StreamName& name, std::uint32_t index);
  /// Whether it changed anything.
  bool rule(Partition& partition, Ruling::Kind kind);
  void begin_handoff(Partition& partition, std::vector<Member> members, HandoffId origin);
  void announce(const Partition& partition, trace::Decision decision) const;

  Catalog catalog_;
  trace::Tracer tracer_;
  /// The digest is worked out when it is asked for, once for each version.
  mutable CatalogVersion digested_;
  mutable Digest digest_;
};

}  // namespace weir::catalog
