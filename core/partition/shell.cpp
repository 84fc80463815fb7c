#include "core/partition/shell.h"

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/wire/stream.h"

// The steps of a handoff, as the shell applies them:
//
//   owned --Freeze--> frozen --Activate, in the target's log--> owned by the target, epoch + 1
//                       |
//                       +----Thaw, in the source's log--------> owned by the source again
//
// Why only one group ever takes writes: a write is fenced when it is applied, so nothing changes
// after the freeze, and the target starts from exactly the frozen state. The catalog decides either
// to commit or to abort, so only one of Activate and Thaw is ever logged; the catalog's own handoff
// logs Commit instead, which refuses a later Thaw. Each step names its handoff, and steps of a
// handoff that has ended are refused, so a late or repeated step changes nothing.

namespace weir::partition {
namespace {

/// Shortens a rejection's reason, which may quote the command and is stored with the receipt.
Error shortened(Error rejection) {
  constexpr std::size_t kMaxReasonBytes = 1024;
  std::string& text = rejection.message;
  if (text.size() <= kMaxReasonBytes) return rejection;
  // Keeps the start and the end, and cuts no UTF-8 character in two.
  const auto boundary = [&text](std::size_t at) {
    while (at > 0 && (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80) --at;
    return at;
  };
  const std::size_t tail =
      std::max(boundary(text.size() - kMaxReasonBytes / 4), text.size() - kMaxReasonBytes / 2);
  text = text.substr(0, boundary(kMaxReasonBytes / 2)) + "..." + text.substr(tail);
  return rejection;
}

std::optional<std::string> counted_id(const OutboxBatch& batch, const Bytes& run) {
  const auto message = batch.ids_count ? decode<MessageView>(run) : std::nullopt;
  return message && message->id ? std::optional(std::string(*message->id)) : std::nullopt;
}

}  // namespace

std::optional<SavedPartition> decode_partition(const Bytes& bytes) {
  std::optional<SavedPartition> saved = decode<SavedPartition>(bytes);
  if (!saved || !saved->table.sound() ||
      (saved->kind == MachineKind::catalog && !saved->table.tiers.empty())) {
    return std::nullopt;
  }
  saved->senders.merge(version_1::sequences_of(std::exchange(saved->receipts.old_producers, {}),
                                               std::exchange(saved->old_effects, {})));
  for (const auto& [id, sender] : saved->senders) {
    if (id.first == Origin::producer && sender.records.empty()) return std::nullopt;
  }
  const auto& records = saved->outbox.waiting;
  const auto out_of_order = [](const auto& one, const auto& next) {
    return one.first >= next.first;
  };
  if (std::ranges::adjacent_find(records, out_of_order) != records.end()) return std::nullopt;
  return saved;
}

Shell::Shell(SavedPartition saved, std::unique_ptr<table::Table> table,
             std::unique_ptr<Machine> machine, GroupId host, trace::Tracer tracer)
    : host_(host),
      tracer_(tracer),
      ownership_(saved.ownership),
      time_(saved.time),
      sequence_(saved.sequence),
      table_(std::move(table)),
      sequences_(std::move(saved.senders), *table_, tracer),
      receipts_(std::move(saved.receipts), sequences_, tracer),
      effects_(sequences_, tracer),
      kind_(saved.kind),
      machine_(std::move(machine)),
      outbox_state_(std::move(saved.outbox)),
      table_outbox_(outbox_state_, *table_),
      outbox_(machine_->outbox() != nullptr ? *machine_->outbox() : table_outbox_),
      shipped_(std::move(saved.shipped)),
      layouts_(std::move(saved.layouts)) {
  table_->obsolete = std::bind_front(&Receipts::obsolete, &receipts_);
  for (const auto& [source, last] : machine_->take_old_letters()) note_taken(source, last);
}

Bytes Shell::save() const {
  return encode(fields_of<SavedPartition>(ownership_, time_, sequence_, receipts_.save(), kind_,
                                          machine_->save(), version_1::EffectSenders(),
                                          table_->save(), sequences_.state(), outbox_state_,
                                          shipped_, layouts_));
}

Digest Shell::digest() const {
  std::uint64_t running =
      mix(machine_->digest().value, sequences_.digest().value + table_->digest().value);
  running = mix(running, static_cast<std::uint64_t>(time_.time_since_epoch().count()));
  return Digest(mix(running, sequence_.value));
}

std::optional<wire::Moved> Shell::fence(const Route& expected) const {
  if (ownership_.frozen) return wire::Moved{};
  if (expected != ownership_.route) return wire::Moved{ownership_.route};
  return std::nullopt;
}

void Shell::fetch(const Stamped& entry, bool next) {
  if (ownership_.frozen) return;
  if (const auto* work = std::get_if<Upkeep>(&entry.command); work != nullptr && next) {
    if (*work == Upkeep::merge) table_->fetch_merge();
    if (*work == Upkeep::chore) machine_->fetch_chore();
  }
  if (const auto* batch = std::get_if<OutboxBatch>(&entry.command); batch && table_->has_files()) {
    for (const auto& [number, run] : batch->runs) {
      machine_->fetch(run);
      if (const auto id = counted_id(*batch, run))
        static_cast<void>(receipts_.ids().find(*id, table_->reader()));
    }
  }
  const auto* request = std::get_if<wire::Write>(&entry.command);
  if (request == nullptr || !table_->has_files()) return;
  receipts_.fetch(*request, next);
  if (request->effect) effects_.fetch(*request->effect);
  machine_->fetch(request->command);
}

void Shell::keep_up(Upkeep work) {
  if (work == Upkeep::flush) table_->flush();
  if (work == Upkeep::merge) table_->merge();
  if (work == Upkeep::chore) machine_->do_chore();
}

void Shell::query(const wire::Query& request, const Completion<Bytes>& done) const {
  const auto look_up = [&](auto find) {
    table_->read(
        [find, done](table::Reader& reader) {
          const std::optional<wire::Receipt> receipt = find(reader);
          if (!reader.waits()) done(encode(receipt));
        },
        [done](const Error& why) { done(fail(why)); });
  };
  std::visit(
      Overloaded{[&](const wire::ReceiptQuery& query) {
                   look_up([this, id = query.id](table::Reader& reader) {
                     const std::optional<Record> record = receipts_.ids().find(id, reader);
                     return record ? std::optional(record->receipt) : std::nullopt;
                   });
                 },
                 [&](const wire::EffectQuery& query) {
                   look_up([this, effect = query.effect](table::Reader& reader) {
                     return effects_.find(effect, reader);
                   });
                 },
                 [&](const wire::AwaitShipping& query) { done(encode(shipping_of(query.record))); },
                 [&](const wire::ListKeys& query) { machine_->list_keys(query, done); },
                 [&](const Bytes& query) { machine_->query(query, done); },
                 [&](const auto& /*only_waits*/) { done(Bytes()); }},
      request.body);
}

std::optional<wire::ResponseBody> Shell::apply(LogPosition position, const Stamped& entry) {
  WEIR_ASSERT(!halted_ && !table_->waits());
  // Not even time passes while frozen, so a snapshot taken then is the state at the freeze.
  if (!ownership_.frozen) {
    time_ += entry.elapsed;
    machine_->advance(time_, entry.wall);
    receipts_.expire(time_, machine_->kept_since());
  }
  std::optional<wire::ResponseBody> answer;
  std::visit(Overloaded{[](const Tick&) {},
                        [&](const wire::Write& request) {
                          answer = write(position.index, request, entry.wall);
                        },
                        [&](const InternalCommand& internal) {
                          if (!ownership_.frozen) apply_internal(internal.command, entry);
                        },
                        [&](const OutboxBatch& batch) {
                          if (!ownership_.frozen) take(batch, entry.wall);
                        },
                        [&](const Shipped& shipped) {
                          if (!ownership_.frozen) remove(shipped);
                        },
                        [&](const Relayout& step) {
                          if (!ownership_.frozen) relayout(step.version);
                        },
                        [&](const Freeze& step) { freeze(position, step); },
                        [&](const Thaw& step) { thaw(position.index, step); },
                        [&](const Activate& step) { activate(position.index, step); },
                        [&](const Commit& step) { commit(step); },
                        [&](const Restored& restored) {
                          ownership_ = {restored.route};
                          receipts_.on_restored();
                          skip_numbers();
                        },
                        [&](const Salvaged&) {
                          if (!ownership_.frozen) skip_numbers();
                        },
                        [&](Upkeep work) {
                          if (!ownership_.frozen) keep_up(work);
                        },
                        [&](const table::Sizes& sizes) {
                          if (!ownership_.frozen && sizes.sound()) table_->resize(sizes);
                        },
                        [&](const wire::ReceiptLimits& limits) {
                          if (!ownership_.frozen) receipts_.revise(limits);
                        },
                        [&](const Release& gone) {
                          if (ownership_.frozen) return;
                          for (const LeaseOwnerId lease_owner : gone.lease_owners)
                            machine_->release(lease_owner);
                        }},
             entry.command);
  receipts_.end_entry();
  // A leader's first entry is a tick, so no command of the new version meets the old rules.
  if (entry.version > 1 && !table_->started() && !ownership_.frozen) {
    receipts_.on_current_version();
    machine_->on_current_version();
    table_->start();
  }
  if (!ownership_.frozen) table_->end_entry();
  // Every write gets an answer, and no other entry does.
  WEIR_ASSERT(answer.has_value() == std::holds_alternative<wire::Write>(entry.command));
  return answer;
}

void Shell::apply_internal(const Bytes& command, const Stamped& entry) {
  if (entry.version == 1 && machine_->takes_runs()) {
    const std::optional<version_1::StoreCommand> old = decode<version_1::StoreCommand>(command);
    if (const auto* letters = old ? std::get_if<OutboxBatch>(&*old) : nullptr) {
      return take(*letters, entry.wall);
    }
    if (const auto* buried = old ? std::get_if<Shipped>(&*old) : nullptr) return remove(*buried);
  }
  if (Result<void> applied = machine_->apply_internal(command); !applied) halted_ = applied.error();
}

void Shell::skip_numbers() {
  table_outbox_.skip_numbers(kNumbersSkippedAtRestore);
  machine_->on_restored();
}

RecordNumber Shell::taken_from(PartitionId source) const {
  const auto found = sequences_.state().find({Origin::outbox, source.value});
  return RecordNumber(found == sequences_.state().end() ? 0 : found->second.next.value - 1);
}

void Shell::note_taken(PartitionId source, RecordNumber last) {
  const SenderId id{Origin::outbox, source.value};
  Sequences::Entry* known = sequences_.find(id);
  sequences_.set_next(known != nullptr ? *known : sequences_.add(id, {}), Offset(last.value + 1));
}

void Shell::take(const OutboxBatch& batch, WallTime stamp) {
  if (batch.partitions != 0 && batch.partitions < machine_->partitions())
    return tracer_.probe(Probe::old_layout_refused);
  const RecordNumber before = taken_from(batch.source);
  RecordNumber last = before;
  std::uint64_t room = machine_->room();
  std::string taken;
  const auto store_taken = [&] {
    if (!taken.empty()) machine_->apply_whole(Bytes(std::exchange(taken, {})), stamp).value();
  };
  const auto store_alone = [&](const Bytes& run) -> Result<wire::Receipt> {
    store_taken();
    return wire::Receipt{++sequence_, ownership_.route.epoch,
                         machine_->apply_whole(run, stamp).value()};
  };
  for (const auto& [number, run] : batch.runs) {
    tracer_.probe(Probe::outbox_record_repeated, number <= last);
    if (number <= last || room == 0) continue;
    if (std::optional<std::string> id = counted_id(batch, run)) {
      const wire::Write write{ownership_.route, {}, std::move(id), {}, {}, run};
      if (!receipts_.settle_id(write, time_, store_alone)) break;
    } else {
      taken.append(run.view());
    }
    // A record has one number, so it is taken whole even if that passes a queue's limit.
    room -= std::min<std::uint64_t>(room, wire::count_messages(run.view()));
    last = number;
  }
  store_taken();
  if (last != before) note_taken(batch.source, last);
}

void Shell::remove(const Shipped& shipped) {
  outbox_.remove_up_to(shipped.last);
  outbox_.remove_each(shipped.spent);
  shipped_ = outbox_.empty() ? Shipped{shipped.last} : shipped;
  shipped_.spent.clear();
}

void Shell::relayout(CatalogVersion version) {
  const RecordNumber next = outbox_.latest() + 1;
  if (version <= layout_of(next)) return;
  tracer_.probe(Probe::outbox_layout_marked);
  layouts_[next] = version;
  while (layouts_.size() > 1 && std::next(layouts_.begin())->first <= outbox_.shipped() + 1)
    layouts_.erase(layouts_.begin());
}

CatalogVersion Shell::layout_of(RecordNumber record) const {
  const auto later = layouts_.upper_bound(record);
  return later == layouts_.begin() ? CatalogVersion() : std::prev(later)->second;
}

wire::Shipping Shell::shipping_of(RecordNumber record) const {
  if (outbox_.shipped() >= record) return {/*done=*/true};
  return {/*done=*/false, shipped_.others >= record ? shipped_.full_queue : std::string(),
          shipped_.foremost >= record ? shipped_.behind : std::vector<std::string>()};
}

void Shell::forward(const wire::Write& request, wire::Receipt& receipt) {
  if (receipt.sequence == Sequence() || !std::holds_alternative<std::string>(receipt.result))
    return;
  // An effect's tries may come from several producers, so the effect's receipt decides.
  wire::Receipt* kept =
      request.effect ? effects_.kept(*request.effect) : receipts_.kept(request.producer);
  if (kept == nullptr) return;
  if (kept->forwarded == RecordNumber()) {
    kept->forwarded = table_outbox_.emit(request.command, /*live=*/false);
  }
  receipt.forwarded = kept->forwarded;
}

void Shell::commit(const Commit& step) {
  if (!ownership_.frozen || ownership_.frozen->by.handoff != step.handoff) {
    return tracer_.probe(Probe::stale_handoff_step_refused);
  }
  ownership_.frozen->committed = true;
  tracer_.emit(
      trace::HandoffDecided{ownership_.route.partition, step.handoff, trace::Decision::committed});
}

wire::ResponseBody Shell::write(LogIndex index, const wire::Write& request, WallTime stamp) {
  // The leader checked this on arrival, but a freeze may have been logged in between.
  if (const std::optional<wire::Moved> moved = fence(request.route)) {
    tracer_.probe(Probe::write_fenced_when_applied);
    tracer_.fenced(index, request.route);
    return *moved;
  }
  std::optional<wire::Receipt> earlier;
  wire::ResponseBody answer =
      receipts_.settle(request, time_, machine_->rejects_for_good(),
                       [&](const Bytes& command) -> Result<wire::Receipt> {
                         if (request.effect) earlier = effects_.consult(*request.effect);
                         if (earlier) {
                           machine_->convert_result(*earlier, command);
                           return *earlier;
                         }
                         if (auto unstored = turn_away(request)) return std::move(*unstored);
                         if (!request.effect) return execute(index, request, command, stamp);
                         return effects_.make_room(*request.effect)
                             .and_then([&] { return execute(index, request, command, stamp); })
                             .map([&](wire::Receipt receipt) {
                               // Version 1 kept none, and its entries must give the same digests.
                               if (table_->started())
                                 receipt.version = machine_->result_version(command);
                               if (machine_->rejects_for_good() ||
                                   std::holds_alternative<std::string>(receipt.result)) {
                                 effects_.record(*request.effect, receipt);
                               }
                               return receipt;
                             });
                       });
  WEIR_ASSERT(!earlier || std::holds_alternative<wire::Written>(answer));
  if (auto* written = std::get_if<wire::Written>(&answer)) {
    written->replayed = written->replayed || earlier;
    if (request.forward) forward(request, written->receipt);
    tracer_.probe(Probe::repeat_found_in_earlier_home,
                  request.looks_back && (written->receipt.sequence != Sequence() ||
                                         !written->receipt.repeats.empty()));
  }
  return answer;
}

std::optional<Result<wire::Receipt>> Shell::turn_away(const wire::Write& request) const {
  const std::uint32_t known = machine_->partitions();
  if (request.partitions != 0 && request.partitions < known) {
    tracer_.probe(Probe::old_layout_refused);
    return Result<wire::Receipt>(
        fail(ErrorCode::unavailable, "the stream has been given more partitions"));
  }
  if (!request.looks_back) return std::nullopt;
  if (request.partitions > known) {
    return Result<wire::Receipt>(
        fail(ErrorCode::unavailable, "the partition has yet to learn of the stream's new ones"));
  }
  return wire::Receipt{Sequence(), ownership_.route.epoch,
                       Error{ErrorCode::not_found, "no repeat"}};
}

Result<wire::Receipt> Shell::execute(LogIndex index, const wire::Write& request,
                                     const Bytes& command, WallTime stamp) {
  if (const Result<void> accepted = machine_->accepts(command); !accepted) {
    return fail(accepted.error());
  }
  wire::Receipt receipt{++sequence_, ownership_.route.epoch, {}};
  // A producer retries a whole batch, so a partly stored batch could never be completed.
  const bool whole = request.effect && request.effect->keeps_latest();
  if (Result<std::string> result = request.topics
                                       ? machine_->apply_within(command, stamp, *request.topics)
                                   : whole ? machine_->apply_whole(command, stamp)
                                           : machine_->apply(command, stamp)) {
    receipt.result = std::move(*result);
  } else {
    receipt.result = shortened(std::move(result.error()));
  }
  if (tracer_.detailed()) tracer_.emit(trace::Written{host_, index, request.route, sequence_});
  return receipt;
}

void Shell::freeze(LogPosition position, const Freeze& step) {
  if (step.handoff <= ownership_.ended || ownership_.frozen) {
    return tracer_.probe(Probe::stale_handoff_step_refused);
  }
  table_->end_entry();  // A frozen table does not even flush.
  ownership_.frozen = Frozen{step, position};
  tracer_.emit(trace::Frozen{report(position.index, step.handoff)});
}

void Shell::thaw(LogIndex index, const Thaw& step) {
  if (step.handoff <= ownership_.ended ||
      (ownership_.frozen &&
       (ownership_.frozen->by.handoff != step.handoff || ownership_.frozen->committed))) {
    return tracer_.probe(Probe::stale_handoff_step_refused);
  }
  ownership_.ended = step.handoff;
  if (!std::exchange(ownership_.frozen, std::nullopt)) return;
  tracer_.probe(Probe::frozen_source_thawed);
  tracer_.emit(trace::Thawed{report(index, step.handoff)});
}

void Shell::activate(LogIndex index, const Activate& step) {
  if (!ownership_.frozen || ownership_.frozen->by.handoff != step.handoff) {
    return tracer_.probe(Probe::stale_handoff_step_refused);
  }
  const Route& old = ownership_.route;
  ownership_ = {
      {old.partition, ownership_.frozen->by.successor, old.epoch + 1}, std::nullopt, step.handoff};
  tracer_.emit(trace::Activated{report(index, step.handoff)});
}

trace::HandoffStep Shell::report(LogIndex index, HandoffId handoff) const {
  return {host_, index, ownership_.route, handoff, digest()};
}

}  // namespace weir::partition
