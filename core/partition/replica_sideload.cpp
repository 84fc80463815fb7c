// How a replica stores its entries: whole in the log, or with their messages sideloaded.

#include <utility>

#include "core/partition/entry.h"
#include "core/partition/replica.h"
#include "core/wire/stream.h"

namespace weir::partition {

storage::Ticket Replica::store(storage::Change change) {
  if (auto* append = std::get_if<storage::Append>(&change)) sideload(*append);
  return store_.store(std::move(change));
}

void Replica::sideload(storage::Append& change) {
  storage::Sideloader& sideloader = store_.sideloader();
  if (change.first <= forecast_to_) {
    context_.tracer.probe(Probe::forecast_entry_replaced, !sideloader.idle());
    sideloader.withdraw();
  }
  if (!machine().takes_runs() || !sideloader.takes(change) || fetch_.active()) return;
  if (sideloader.idle()) {
    forecast_ = machine().forecast();
    forecast_to_ = applied_;
  }
  if (!forecast_) return;
  std::vector<storage::Piece> pieces;
  while (forecast_to_ < log_.last()) {
    const std::optional<Stamped> entry = stamped_in(log_.at(++forecast_to_));
    const auto* write = entry ? std::get_if<wire::Write>(&entry->command) : nullptr;
    if (write == nullptr || write->withdraw || write->looks_back ||
        wire::from_consumer(write->command)) {
      continue;
    }
    for (storage::Piece& piece : forecast_(write->command, entry->wall)) {
      piece.entry = forecast_to_;
      pieces.push_back(std::move(piece));
    }
  }
  sideloader.sideload(change, std::move(pieces));
  if (!change.sideloaded.empty()) sideloaded_at_ = context_.now();
}

}  // namespace weir::partition
