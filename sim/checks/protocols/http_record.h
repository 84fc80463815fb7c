#pragma once

// What HTTP's clients have asked, and what they were told. A message's payload and a register's
// token are its number in `sends` or `writes`, from 1.

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/checks/history.h"

namespace weir::sim {

inline constexpr std::string_view kWebTopics = "web/";
inline constexpr Duration kWebAckTimeout = std::chrono::seconds(4);

/// A partition and an offset.
using HttpPlace = std::pair<std::uint32_t, std::uint64_t>;

struct HttpSend {
  /// It goes to the queue as well as to the stream.
  bool job = false;
  Moment sent{};
  /// Its only try got a status which says that nothing was stored.
  bool refused = false;
  /// It came from another site's page, so not even a live subscriber may get it.
  bool forbidden = false;
  /// Where in the stream each response with status 200 has put it.
  std::vector<HttpPlace> places{};
};

struct HttpSight {
  std::uint64_t message = 0;
  HttpPlace place{};
};

struct HttpReader {
  /// In the order of the responses.
  std::vector<HttpSight> sights{};
  /// It reads by a cursor, and so gets each message once and in order. If not, it is a consumer.
  bool by_cursor = false;
  /// How many messages may have been in responses that arrived just as its process died.
  std::uint64_t interrupted = 0;
  /// It has read to the end, after the last publish was acknowledged.
  bool drained = false;
};

struct HttpDelivery {
  std::uint64_t message = 0;
  Moment asked{};
  Moment got{};
  /// When a nack or an ack of it was first sent, and when an ack got status 200.
  Moment nack_sent = kNever;
  Moment ack_sent = kNever;
  Moment acknowledged = kNever;
};

struct HttpWrite {
  std::string key;
  Moment acknowledged = kNever;
  /// What each receipt says that the register held before.
  std::vector<std::uint64_t> previous{};
};

struct HttpQuery {
  std::string key;
  Moment asked{};
  std::uint64_t token = 0;
};

struct HttpRecord {
  std::deque<HttpSend> sends;
  std::deque<HttpReader> readers;
  /// Of the messages that came as server-sent events.
  std::vector<std::uint64_t> events;
  std::deque<HttpDelivery> deliveries;
  bool queue_drained = false;
  std::deque<HttpWrite> writes;
  std::vector<HttpQuery> queries;

  /// What the stream and the registers held at the end.
  std::optional<std::map<HttpPlace, std::uint64_t>> stream;
  std::map<std::string, std::vector<std::uint64_t>> trails;
};

}  // namespace weir::sim
