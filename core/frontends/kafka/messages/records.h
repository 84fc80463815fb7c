#pragma once

// The requests that write, read and delete records.

#include "core/frontends/kafka/messages/common.h"

namespace weir::kafka {

struct Produce {
  static constexpr Api kApi{0, "Produce", 9, 9};
  struct Partition {
    std::int32_t index = 0;
    Bytes records{};
    void fields(auto& io) { io(index, records); }
  };
  struct Answer {
    std::int32_t index = 0;
    Status status = Status::none;
    std::int64_t offset = -1;
    std::optional<std::string> why{};
    void fields(auto& io) {
      io(index, status, offset);
      unused(io, 2, std::int64_t{-1});  // Records keep their producers' timestamps.
      // The earliest offset, which producers use for nothing but this error. Told that it is
      // unknown, Java's repeats the batch for ever.
      unused(io, 5, std::int64_t{status == Status::unknown_producer_id ? 0 : -1});
      unused(io, 8, std::vector<Index>());  // The single records that are at fault.
      io.since(8, why);
    }
  };
  struct Response {
    Topics<Answer> topics;
    void fields(auto& io) {
      io(topics);
      no_throttle(io, 1);
    }
  };

  std::optional<std::string> transaction{};
  std::int16_t acks = -1;
  std::int32_t timeout_ms = 0;
  Topics<Partition> topics{};
  void fields(auto& io) {
    io.since(3, transaction);
    io(acks, timeout_ms, topics);
  }
};

struct Fetch {
  static constexpr Api kApi{1, "Fetch", 15, 12};
  static constexpr Version kByIdSince = 13;
  struct Partition {
    static constexpr Version kByIdSince = Fetch::kByIdSince;
    std::int32_t index = 0;
    std::int64_t offset = 0;
    std::int32_t max_bytes = 0;
    void fields(auto& io) {
      io(index);
      no_leader_epoch(io, 9);
      io(offset);
      no_leader_epoch(io, 12);         // That of the record fetched last.
      unused(io, 5, std::int64_t{0});  // A follower's earliest offset.
      io(max_bytes);
    }
  };
  struct Forgotten : Index {
    static constexpr Version kByIdSince = Fetch::kByIdSince;
  };
  struct Answer {
    static constexpr Version kByIdSince = Fetch::kByIdSince;
    std::int32_t index = 0;
    Status status = Status::none;
    std::int64_t next = -1;
    std::int64_t earliest = -1;
    Bytes records{};
    void fields(auto& io) {
      io(index, status, next);
      unused(io, 4, next);  // The last stable offset.
      io.since(5, earliest);
      unused(io, 4, std::vector<Index>());  // The transactions that were aborted.
      unused(io, 11, std::int32_t{-1});     // A replica to read from instead.
      io(records);
    }
  };
  struct Response {
    Status status = Status::none;
    Topics<Answer> topics{};
    void fields(auto& io) {
      no_throttle(io, 1);
      io.since(7, status);
      unused(io, 7, std::int32_t{0});  // No session is ever made.
      io(topics);
    }
  };

  std::int32_t wait_ms = 0;
  std::int32_t min_bytes = 1;
  std::int32_t max_bytes = std::numeric_limits<std::int32_t>::max();
  std::int32_t session = 0;
  /// Above zero, the request names only what has changed in its session.
  std::int32_t session_epoch = -1;
  Topics<Partition> topics{};
  void fields(auto& io) {
    if (io.version < 15) unused(io, 0, std::int32_t{0});  // The replica that asks.
    io(wait_ms, min_bytes);
    io.since(3, max_bytes);
    unused(io, 4, std::int8_t{0});  // The isolation level.
    io.since(7, session, session_epoch);
    io(topics);
    unused(io, 7, Topics<Forgotten>());
    unused(io, 11, std::string());  // The client's rack.
  }
};

struct ListOffsets {
  static constexpr Api kApi{2, "ListOffsets", 8, 6};
  static constexpr std::int64_t kLatest = -1;
  static constexpr std::int64_t kEarliest = -2;
  static constexpr std::int64_t kGreatestTimestamp = -3;
  static constexpr std::int64_t kEarliestLocal = -4;
  struct Partition {
    std::int32_t index = 0;
    std::int64_t timestamp = kLatest;
    void fields(auto& io) {
      io(index);
      no_leader_epoch(io, 4);
      io(timestamp);
      if (io.version == 0) unused(io, 0, std::int32_t{1});  // How many offsets.
    }
  };
  struct Answer {
    std::int32_t index = 0;
    Status status = Status::none;
    std::int64_t timestamp = -1;
    std::int64_t offset = -1;
    void fields(auto& io) {
      io(index, status);
      if (io.version == 0) unused(io, 0, std::vector<std::int64_t>(offset < 0 ? 0 : 1, offset));
      io.since(1, timestamp, offset);
      no_leader_epoch(io, 4);
    }
  };
  using Response = Answers<Topic<Answer>, 2>;

  Topics<Partition> topics;
  void fields(auto& io) {
    unused(io, 0, std::int32_t{0});  // The replica that asks.
    unused(io, 2, std::int8_t{0});   // The isolation level.
    io(topics);
  }
};

struct DeleteRecords {
  static constexpr Api kApi{21, "DeleteRecords", 2, 2};
  static constexpr std::int64_t kAll = -1;
  struct Partition {
    std::int32_t index = 0;
    std::int64_t before = 0;
    void fields(auto& io) { io(index, before); }
  };
  struct Answer {
    std::int32_t index = 0;
    std::int64_t earliest = -1;
    Status status = Status::none;
    void fields(auto& io) { io(index, earliest, status); }
  };
  using Response = Answers<Topic<Answer>>;

  Topics<Partition> topics;
  void fields(auto& io) {
    io(topics);
    no_timeout(io);
  }
};

struct InitProducerId {
  static constexpr Api kApi{22, "InitProducerId", 4, 2};
  struct Response {
    Status status = Status::none;
    std::int64_t producer = -1;
    std::int16_t epoch = -1;
    void fields(auto& io) { after_throttle(io, 0, status, producer, epoch); }
  };

  std::optional<std::string> transaction;
  void fields(auto& io) {
    io(transaction);
    unused(io, 0, std::int32_t{0});  // The transaction's timeout.
    unused(io, 3, std::int64_t{0});  // Only a transactional producer keeps its id,
    unused(io, 3, std::int16_t{0});  // and goes on from its epoch.
  }
};

}  // namespace weir::kafka
