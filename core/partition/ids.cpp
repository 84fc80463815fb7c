#include "core/partition/ids.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory_resource>
#include <unordered_map>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/sections.h"
#include "core/wire/stream.h"
#include "weir/detail/json.h"

namespace weir::partition {
namespace {

/// Reads an encoded message as far as its id.
struct MessageId {
  std::string_view topic;
  std::optional<std::string_view> payload;
  std::optional<std::string_view> key;
  std::optional<std::string_view> id;
  void serialize(auto& archive) { archive(topic, payload, key, id); }
};

/// The same in whatever order an object's fields are written.
std::uint64_t hash_of(const detail::JsonValue& value) {
  const bool object = value.kind == detail::JsonValue::Kind::object;
  std::uint64_t items = 0;
  for (const detail::JsonValue& each : value.items)
    items = object ? items + hash_of(each) : mix(items, hash_of(each));
  return hash(value.name, hash(value.text, mix(items, static_cast<std::uint64_t>(value.kind))));
}

/// If the message is a request whose result is kept, a digest of what it asks. That leaves out the
/// headers that differ when another process repeats it.
std::optional<Digest> digest_of_request(std::string_view encoded) {
  constexpr std::string_view kTopic = "\x08$command";
  if (encoded.size() < sizeof(std::uint32_t) ||
      !encoded.substr(sizeof(std::uint32_t)).starts_with(kTopic)) {
    return std::nullopt;
  }
  const Bytes bytes = Bytes::copy_of(encoded);
  const std::optional<MessageView> message = decode<MessageView>(bytes);
  if (!message || !message->header(wire::kKeepHeader)) return std::nullopt;
  // A tree takes many times its text's size.
  constexpr std::size_t kLongestTextParsed = std::size_t{64} << 10U;
  const std::string_view payload = message->payload.value_or("");
  std::uint64_t asked = hash(payload);
  if (payload.starts_with('{') && payload.size() <= kLongestTextParsed)
    asked = detail::parse_json(payload).map(hash_of).value_or(asked);
  return Digest(hash(message->header(kTypeHeader).value_or(""), asked));
}

Digest digest_of_message(std::string_view encoded) {
  const std::optional<Digest> request = digest_of_request(encoded);
  return request ? *request : Digest(hash(encoded));
}

bool was_applied(const wire::Receipt& receipt) {
  return std::holds_alternative<std::string>(receipt.result);
}

/// Gives each of a run's new messages the receipt that it would have got alone.
class OwnReceipts {
 public:
  explicit OwnReceipts(const wire::Receipt& run) : own_{run.sequence, run.epoch, run.result} {
    if (was_applied(run)) taken_ = wire::Taken::in(std::get<std::string>(run.result));
  }

  /// `place` counts the new messages. The result is valid until the next call.
  const wire::Receipt& of(std::uint64_t place) {
    if (own_.sequence == Sequence() || !taken_) return own_;
    if (place < taken_->count) {
      Encoder{own_.result.emplace<std::string>()}(taken_->first + place);
    } else {
      own_.result = Error{ErrorCode::overloaded, "the queue is full (max-messages)"};
    }
    return own_;
  }

 private:
  wire::Receipt own_;
  std::optional<wire::Taken> taken_;
};

}  // namespace

std::uint64_t Record::bytes() const {
  constexpr std::size_t kFixedBytes = 64;
  const auto* result = std::get_if<std::string>(&receipt.result);
  return kFixedBytes * (1 + receipt.repeats.size()) +
         (result != nullptr ? *result : std::get<Error>(receipt.result).message).size();
}

wire::Written replay(const Record& earlier, Digest request, std::optional<std::string_view> id,
                     Epoch epoch, const trace::Tracer& tracer) {
  if (earlier.request != request) {
    tracer.probe(Probe::receipt_conflict);
    const Error conflict{ErrorCode::conflict,
                         id ? fmt::format("the id '{}' was used with other data", *id)
                            : "the producer's sequence was used with other data"};
    return {{Sequence(), epoch, conflict}, /*replayed=*/false, {}};
  }
  tracer.probe(Probe::receipt_replayed);
  tracer.probe(Probe::receipt_replayed_after_handoff, earlier.receipt.epoch < epoch);
  return {earlier.receipt, /*replayed=*/true, {}};
}

Ids::Ids(State state, table::Table& table, trace::Tracer tracer)
    : state_(std::move(state)), table_(table), tracer_(tracer) {
  for (const Tally& tally : state_.tallies) {
    counted_.count += tally.count;
    counted_.bytes += tally.bytes;
  }
}

void Ids::import(const std::map<std::string, Record>& ids, const wire::ReceiptLimits& limits) {
  std::vector<const std::pair<const std::string, Record>*> by_age;
  by_age.reserve(ids.size());
  for (const auto& entry : ids) by_age.push_back(&entry);
  std::ranges::sort(by_age, {}, [](const auto* entry) { return entry->second.time; });
  for (const auto* entry : by_age) remember(entry->first, entry->second, limits);
}

void Ids::begin_run(const Bytes& command) {
  run_ = {command, {}};
  const std::string_view run = command.view();
  std::string key_bytes;
  Decoder decoder(command);
  for (std::size_t at = 0, end = 0; !decoder.at_end(); at = end) {
    MessageId message;
    decoder(message);
    if (decoder.failed()) break;
    end = wire::end_of_message(run, at);
    run_.items.push_back({run.substr(at, end - at), message.id, {}});
    if (message.id) key_bytes.append(1, static_cast<char>(Section::ids)).append(*message.id);
  }
  std::vector<std::string_view> keys;
  std::string_view rest = key_bytes;
  for (const Item& item : run_.items) {
    if (!item.id) continue;
    rest.remove_prefix(keys.emplace_back(rest.substr(0, 1 + item.id->size())).size());
  }
  const std::vector<bool> absent = table_.reader().rule_out(keys);
  std::size_t place = 0;
  for (Item& item : run_.items) item.stored.known = !item.id || absent[place++];
}

void Ids::fetch(const wire::Write& write, bool next) {
  if (write.id) table_.reader().find(key_in(Section::ids, *write.id));
  if (!write.ids_in_run || !next) return;
  if (run_.command.data() != write.command.data()) begin_run(write.command);
  // A few at a time, since the reader holds a block for each id that has come before.
  constexpr std::size_t kIdsInAGroup = 256;
  table::Reader& reader = table_.reader();
  while (true) {
    for (const std::size_t place : run_.group) {
      Item& item = run_.items[place];
      if (item.stored.known) continue;
      key_.assign(1, static_cast<char>(Section::ids)).append(*item.id);
      item.stored = reader.find(key_);
    }
    if (reader.waits() || run_.grouped == run_.items.size()) return;
    if (!std::exchange(run_.group, {}).empty()) reader.clear();
    for (; run_.grouped < run_.items.size() && run_.group.size() < kIdsInAGroup; ++run_.grouped) {
      if (!run_.items[run_.grouped].stored.known) run_.group.push_back(run_.grouped);
    }
  }
}

std::optional<Record> Ids::record_in(const table::Lookup& stored) const {
  if (!stored.value || stamp_of(*stored.value) < state_.horizon) return std::nullopt;
  Record record{{}, {}, stamp_of(*stored.value)};
  const Bytes fields = Bytes::copy_of(std::string_view(*stored.value).substr(kStampBytes));
  Decoder{fields}(record.request, record.receipt.sequence, record.receipt.epoch,
                  record.receipt.result);
  return record;
}

std::optional<Record> Ids::find(std::string_view id, table::Reader& reader) const {
  return record_in(reader.find(key_in(Section::ids, id)));
}

void Ids::remember(std::string_view id, const Record& record, const wire::ReceiptLimits& limits) {
  key_.assign(1, static_cast<char>(Section::ids)).append(id);
  begin_stamped(value_, record.time);
  Encoder{value_}(record.request, record.receipt.sequence, record.receipt.epoch,
                  record.receipt.result);
  table_.put(key_, value_);
  if (limits.capacity == 0) return;
  // Entries of version 1 must meet exactly the count that they met the first time.
  constexpr int kTalliesInAWindow = 64;
  const Duration span =
      table_.started() ? wire::retry_window(limits.window) / kTalliesInAWindow : Duration(1);
  std::deque<Tally>& tallies = state_.tallies;
  if (tallies.empty() ||
      tallies.back().time.time_since_epoch() / span != record.time.time_since_epoch() / span) {
    tallies.emplace_back();
  }
  for (Tally* tally : {&tallies.back(), &counted_}) {
    *tally = {record.time, tally->count + 1, tally->bytes + record.bytes()};
  }
}

void Ids::expire(PartitionTime horizon, const wire::ReceiptLimits& limits) {
  state_.horizon = std::max(state_.horizon, horizon);
  std::deque<Tally>& tallies = state_.tallies;
  for (; !tallies.empty() && (tallies.front().time < state_.horizon || limits.capacity == 0);
       tallies.pop_front()) {
    counted_.count -= tallies.front().count;
    counted_.bytes -= tallies.front().bytes;
  }
}

Result<void> Ids::check_room(const wire::ReceiptLimits& limits) const {
  if (limits.capacity == 0 || counted_.count < limits.capacity) return {};
  tracer_.probe(Probe::receipt_table_full);
  return fail(ErrorCode::overloaded,
              fmt::format("the partition remembers {} ids, which is its receipt capacity; `update` "
                          "can raise or lift that",
                          limits.capacity));
}

Result<wire::Written> Ids::settle(const wire::Write& write, Digest request, const Terms& terms,
                                  const Apply& apply) {
  if (write.ids_in_run) return settle_run(write, terms, apply);
  if (write.id) {
    request = digest_of_request(write.command.view()).value_or(request);
    const std::optional<Record> earlier = find(*write.id, table_.reader());
    WEIR_ASSERT(!table_.waits());
    if (earlier) return replay(*earlier, request, *write.id, write.route.epoch, tracer_);
    if (const Result<void> room = check_room(terms.limits); !room) return fail(room.error());
  }
  Result<wire::Receipt> receipt = apply(write.command);
  if (!receipt) return fail(receipt.error());
  if (write.id && (terms.rejects_for_good || was_applied(*receipt))) {
    remember(*write.id, {*receipt, request, terms.now}, terms.limits);
  }
  return wire::Written{std::move(*receipt), /*replayed=*/false, {}};
}

Result<wire::Written> Ids::settle_run(const wire::Write& write, const Terms& terms,
                                      const Apply& apply) {
  fetch(write, /*next=*/true);
  WEIR_ASSERT(!table_.waits());
  const std::vector<Item>& items = run_.items;
  /// A message that repeats an earlier run's, or else the new message at `twin`.
  struct Repeated {
    std::uint32_t position = 0;
    std::optional<Record> earlier;
    std::size_t twin = 0;
  };
  std::vector<Repeated> repeated;
  std::vector<const Item*> fresh;
  std::pmr::monotonic_buffer_resource memory(64 * (items.size() + 1));
  std::pmr::unordered_map<std::string_view, std::size_t> places(items.size(), &memory);
  for (std::uint32_t position = 0; position < items.size(); ++position) {
    const Item& item = items[position];
    if (std::optional<Record> earlier = record_in(item.stored)) {
      repeated.push_back({position, std::move(earlier)});
    } else if (item.id && !places.try_emplace(*item.id, fresh.size()).second) {
      repeated.push_back({position, std::nullopt, places.at(*item.id)});
    } else {
      fresh.push_back(&item);
    }
  }
  if (const Result<void> room = places.empty() ? Result<void>() : check_room(terms.limits); !room) {
    return fail(room.error());
  }

  tracer_.probe(Probe::run_partly_repeated, !repeated.empty() && !fresh.empty());
  std::string rest;
  for (std::size_t i = 0; !repeated.empty() && i < fresh.size(); ++i) rest += fresh[i]->message;
  Result<wire::Receipt> receipt =
      fresh.empty() ? wire::Receipt{Sequence(), write.route.epoch, encode_string(Offset())}
                    : apply(repeated.empty() ? write.command : Bytes(std::move(rest)));
  if (!receipt) return fail(receipt.error());

  OwnReceipts own(*receipt);
  const auto record_of = [&](std::size_t place) {
    return Record{own.of(place), digest_of_message(fresh[place]->message), terms.now};
  };
  const auto lasts = [&terms](const Record& record) {
    return terms.rejects_for_good || was_applied(record.receipt);
  };
  for (std::size_t place = 0; place < fresh.size(); ++place) {
    if (!fresh[place]->id) continue;
    if (const Record record = record_of(place); lasts(record)) {
      remember(*fresh[place]->id, record, terms.limits);
    }
  }
  for (const Repeated& each : repeated) {
    const Item& item = items[each.position];
    const Record earlier = each.earlier ? *each.earlier : record_of(each.twin);
    wire::Receipt again = lasts(earlier) ? replay(earlier, digest_of_message(item.message), item.id,
                                                  write.route.epoch, tracer_)
                                               .receipt
                                         : earlier.receipt;
    receipt->repeats.push_back({each.position, again.epoch, std::move(again.result)});
  }
  return wire::Written{std::move(*receipt), /*replayed=*/false, {}};
}

}  // namespace weir::partition
