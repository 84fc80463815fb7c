#include "core/frontends/kafka/sequences.h"

#include <fmt/core.h>

namespace weir::kafka {

wire::Effect effect_of(const Produced& batch, const std::string& user) {
  const Stamp& stamp = batch.stamp.value();
  const Offset first(stamp.sequence);
  return {.consumer = hash(user, stamp.producer),
          .generation = static_cast<std::uint64_t>(stamp.epoch),
          .index = first,
          .send = batch.count,
          .numbering = wire::Numbering::chained,
          .content = static_cast<std::uint32_t>(batch.content),
          .next = Offset((first.value + batch.count) % kSequenceModulus),
          .resumes = stamp.resumes};
}

Refusal out_of_turn(const wire::Effect& batch, const std::optional<wire::Chain>& chain) {
  if (!chain) return {Status::unknown_producer_id, "the partition does not know the producer"};
  if (batch.generation < chain->generation) {
    return {Status::invalid_producer_epoch, "the producer has a later epoch"};
  }
  const bool same_epoch = batch.generation == chain->generation;
  const std::uint64_t kept = (chain->next.value - chain->oldest.value) % kSequenceModulus;
  const std::uint64_t behind = (chain->next.value - batch.index.value) % kSequenceModulus;
  if (same_epoch && !chain->whole && behind >= kept + batch.send && behind < kSequenceModulus / 2) {
    return {Status::duplicate_sequence_number, "the batch was stored long ago"};
  }
  return {Status::out_of_order_sequence_number,
          fmt::format("the producer's next sequence is {}, not {}",
                      same_epoch ? chain->next : Offset(), batch.index)};
}

}  // namespace weir::kafka
