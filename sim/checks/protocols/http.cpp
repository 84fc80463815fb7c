#include <algorithm>
#include <map>
#include <set>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

void check_http_origin(const HttpRecord& record, std::uint64_t message, std::string_view where,
                       Judge& judge) {
  judge.expect(message >= 1 && message <= record.sends.size(), {},
               "{} has message {}, which nobody published.", where, message);
  judge.expect(!record.sends[message - 1].refused, {},
               "{} has message {}, whose status said that it was refused.", where, message);
}

bool stream_holds(const HttpRecord& record, const HttpSight& sight) {
  const auto found = record.stream->find(sight.place);
  return found != record.stream->end() && found->second == sight.message;
}

void check_http_stream(const HttpRecord& record, Judge& judge) {
  std::set<std::uint64_t> held;
  for (const auto& [place, message] : *record.stream) {
    check_http_origin(record, message, "The stream", judge);
    judge.expect(held.insert(message).second, {}, "Message {} is in the stream twice.", message);
  }
  for (std::uint64_t message = 1; const HttpSend& send : record.sends) {
    for (const HttpPlace& place : send.places) {
      judge.expect(stream_holds(record, {message, place}), {},
                   "Message {} was acknowledged at offset {} of partition {}, where it is not.",
                   message, place.second, place.first);
    }
    ++message;
  }
}

void check_http_reader(const HttpRecord& record, const HttpReader& reader, Judge& judge) {
  std::map<std::uint32_t, std::uint64_t> next;
  std::set<std::uint64_t> seen;
  for (const HttpSight& sight : reader.sights) {
    const auto& [partition, offset] = sight.place;
    judge.expect(stream_holds(record, sight), {},
                 "Message {} was read at offset {} of partition {}, where it is not.",
                 sight.message, offset, partition);
    judge.expect(!reader.by_cursor || next[partition]++ == offset, {},
                 "A cursor gave offset {} of partition {} out of turn.", offset, partition);
    seen.insert(sight.message);
  }
  std::uint64_t missed = 0;
  for (std::uint64_t message = 1; reader.drained && message <= record.sends.size(); ++message) {
    if (record.sends[message - 1].places.empty() || seen.contains(message)) continue;
    judge.expect(++missed <= reader.interrupted, {},
                 "A reader has passed message {}, and never got it.", message);
  }
}

void check_http_queue(const HttpRecord& record, Judge& judge) {
  std::map<std::uint64_t, std::vector<const HttpDelivery*>> deliveries;
  for (const HttpDelivery& delivery : record.deliveries) {
    check_http_origin(record, delivery.message, "The queue", judge);
    std::vector<const HttpDelivery*>& earlier = deliveries[delivery.message];
    for (const HttpDelivery* each : earlier) {
      judge.expect(delivery.asked < each->acknowledged, {},
                   "Message {} was delivered at {}, after its ack.", delivery.message,
                   format_time(delivery.got.time));
    }
    // A lease begins no sooner than the publish. The half leaves room for clocks that drift.
    const Duration kept_until = record.sends[delivery.message - 1].sent.time + kWebAckTimeout / 2;
    const auto holds = [&](const HttpDelivery* each) { return delivery.got < each->nack_sent; };
    judge.expect(delivery.got.time >= kept_until || std::ranges::none_of(earlier, holds), {},
                 "Message {} was delivered again at {}, before its lease had run out.",
                 delivery.message, format_time(delivery.got.time));
    earlier.push_back(&delivery);
  }
  for (std::uint64_t message = 1; record.queue_drained && message <= record.sends.size();
       ++message) {
    const HttpSend& send = record.sends[message - 1];
    const auto acked = [](const HttpDelivery* each) { return each->ack_sent != kNever; };
    judge.expect(
        !send.job || send.places.empty() || std::ranges::any_of(deliveries[message], acked), {},
        "Message {} has left the queue, though no worker sent its ack.", message);
  }
}

void check_http_state(const HttpRecord& record, Judge& judge) {
  // By token, its place in its register's trail, from 1.
  std::map<std::uint64_t, std::size_t> ranks{{0, 0}};
  for (const auto& [key, trail] : record.trails) {
    for (std::size_t rank = 1; rank <= trail.size(); ++rank) {
      const std::uint64_t token = trail[rank - 1];
      judge.expect(token >= 1 && token <= record.writes.size() && ranks.emplace(token, rank).second,
                   {}, "Command {} was applied twice, or was never sent.", token);
      for (const std::uint64_t previous : record.writes[token - 1].previous) {
        judge.expect(previous == (rank > 1 ? trail[rank - 2] : 0), {},
                     "Command {} got the result {}, which is not what it replaced.", token,
                     previous);
      }
    }
  }
  for (std::uint64_t token = 1; const HttpWrite& write : record.writes) {
    if (write.acknowledged != kNever) {
      judge.expect(ranks.contains(token), {}, "Command {} was acknowledged, and is lost.", token);
    }
    for (const HttpQuery& query : record.queries) {
      if (query.key != write.key || query.asked < write.acknowledged) continue;
      judge.expect(ranks.contains(query.token) && ranks.at(query.token) >= ranks.at(token), {},
                   "A query at {} did not see command {}, which had been acknowledged.",
                   format_time(query.asked.time), token);
    }
    ++token;
  }
}

}  // namespace

void check_http(const Case& run, Judge& judge) {
  const HttpRecord& record = run.evidence.http;
  for (const std::uint64_t message : record.events) {
    judge.expect(
        message >= 1 && message <= record.sends.size() && !record.sends[message - 1].forbidden, {},
        "A subscription has message {}, which nobody published who may.", message);
  }
  check_http_queue(record, judge);
  if (!record.stream) return;
  check_http_stream(record, judge);
  for (const HttpReader& reader : record.readers) check_http_reader(record, reader, judge);
  check_http_state(record, judge);
}

}  // namespace weir::sim
