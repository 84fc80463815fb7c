#include "core/machines/stream/store.h"

namespace weir::stream {

Store::Store(State state, storage::FileSet& files, trace::Tracer tracer)
    : log_(std::move(state.log), files, tracer),
      rules_(state.rules),
      old_letters_(std::move(state.old_letters)),
      tracer_(tracer) {}

void Store::advance(PartitionTime now, WallTime /*wall*/) {
  now_ = now;
  enforce();
}

Result<void> Store::apply_internal(const Bytes& encoded) {
  const std::optional<StoreCommand> decoded = decode<StoreCommand>(encoded);
  if (!decoded) {
    return fail(ErrorCode::incompatible, "a partition's log holds a command of a newer build");
  }
  std::visit(Overloaded{[this](const wire::Rules& rules) {
                          if (rules.revision > rules_.revision) rules_ = rules;
                          enforce();
                        },
                        [this](const Kept& kept) { keep(kept); }},
             *decoded);
  return {};
}

Digest Store::stored_digest() const {
  return Digest(mix(log_.state().digest.value, rules_.revision));
}

}  // namespace weir::stream
