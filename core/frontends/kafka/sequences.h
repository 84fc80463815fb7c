#pragma once

// Kafka's rules for the sequences of an idempotent producer. A partition knows only that each of
// the producer's batches must begin where the last one said that the next would.

#include <cstdint>
#include <optional>
#include <string>

#include "core/frontends/kafka/records.h"
#include "core/wire/protocol.h"

namespace weir::kafka {

/// Sequences start again from 0 here.
inline constexpr std::uint64_t kSequenceModulus = std::uint64_t{1} << 31U;

/// The batch must have a stamp. Producer ids are scoped to `user`.
wire::Effect effect_of(const Produced& batch, const std::string& user);

/// Why a partition that has this `chain` for the producer, or none, has rejected the batch.
Refusal out_of_turn(const wire::Effect& batch, const std::optional<wire::Chain>& chain);

}  // namespace weir::kafka
