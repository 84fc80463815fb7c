#include "core/machines/stream/store.h"

#include <string>

namespace weir::stream {

Store::Store(State state, storage::FileSet& files, trace::Tracer tracer)
    : log_(std::move(state.log), files, tracer),
      rules_(state.rules),
      letters_(std::move(state.letters)),
      tracer_(tracer) {}

void Store::advance(PartitionTime now, WallTime wall) {
  now_ = now;
  wall_ = wall;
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
                        [this](const Letters& sent) { take(sent); },
                        [this](const Buried& buried) { bury(buried.last); },
                        [this](const Kept& kept) { keep(kept); }},
             *decoded);
  return {};
}

LetterNumber Store::last_letter_from(PartitionId queue) const {
  const auto found = letters_.find(queue);
  return found == letters_.end() ? LetterNumber() : found->second;
}

void Store::take(const Letters& sent) {
  LetterNumber last = last_letter_from(sent.source);
  std::uint64_t left = room();
  std::string run;
  for (const auto& [number, message] : sent.letters) {
    tracer_.probe(Probe::dead_letter_repeated, number <= last);
    if (number <= last || left == 0) continue;
    --left;
    last = number;
    run.append(message.view());
  }
  if (run.empty()) return;
  store(Bytes(std::move(run)), wall_);
  letters_[sent.source] = last;
}

Digest Store::stored_digest() const {
  return Digest(mix(mix(log_.state().digest.value, rules_.revision), letters_.size()));
}

}  // namespace weir::stream
