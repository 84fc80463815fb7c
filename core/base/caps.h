#pragma once

#include <array>
#include <cstddef>
#include <utility>

namespace weir {

/// Bounds on what one node holds or does at once. At a cap the node delays work, or refuses it as
/// `overloaded`, unless the cap says otherwise. Each is at least 1, and nodes may differ in them.
///
/// They are settings so that the simulator can draw them small, and the memory budget can scale
/// them. A cap that decides what an entry does belongs in `table::Sizes` instead.
struct Caps {
  // Clients.

  /// A connection's long polls. Further ones count among its requests in flight.
  std::size_t polls = 16'384;
  /// Requests that wait for a newer cluster map. Further ones get the present map at once.
  std::size_t waiting_map_requests = 16'384;
  /// The partitions that one Kafka Fetch reads at once.
  std::size_t kafka_reads_at_once = 16;
  /// The partitions that one Kafka ListOffsets searches at once.
  std::size_t kafka_searches_at_once = 16;
  /// What an outbox sends in one round.
  std::size_t outbox_round_bytes = std::size_t{1} << 20U;
  /// With this much in an outbox, a leader refuses Kafka batches that need copies.
  std::size_t outbox_bytes = std::size_t{64} << 20U;

  // Live messages.

  /// Further subscriptions are refused.
  std::size_t subscriptions = 16'384;
  /// What the subscriptions' filters take in the index. Further subscriptions are refused.
  std::size_t filter_bytes = std::size_t{16} << 20U;
  /// What waits for all subscribers, unless four subscribers' own limits come to more. Past this
  /// the slowest loses its subscription.
  std::size_t subscriber_bytes = std::size_t{256} << 20U;
  /// Live messages share a link with consensus, and must not hold it up for long. With this much
  /// waiting on a link, live batches for it are refused. At most `unsent_bytes`.
  std::size_t live_backlog_bytes = std::size_t{8} << 20U;
  /// A publisher's late batch is known to be late until this many others have published.
  std::size_t remembered_publishers = 65'536;

  // The cluster.

  /// Links to other nodes: twice the nodes of the largest cluster. Further nodes are refused.
  std::size_t links = 510;
  /// With this much waiting on a link, bulk frames are dropped. Their senders repeat them.
  std::size_t unsent_bytes = std::size_t{64} << 20U;
  /// Room beyond `unsent_bytes`, so that a link full of copies still carries votes and heartbeats.
  std::size_t small_frame_bytes = std::size_t{96} << 20U;
  /// The handoffs that the planner has under way. Each costs its nodes a copy of a partition.
  std::size_t moves_at_once = 8;
  /// The snapshots that the node fetches at once.
  std::size_t snapshot_fetches = 8;

  // One replica.

  /// Raft messages that wait for a term or a vote to be durable. Further ones are dropped, so an
  /// election needs room for one to each other member.
  std::size_t held_messages = 1024;
  /// What one Raft append sends. The follower gets the rest after a rejection.
  std::size_t chunks_at_once = 8;
  /// Entries that one follower has not acknowledged. Leaders bound the bytes apart from this.
  std::size_t entries_in_flight = 4096;
  /// While an entry waits for the table, the look-ups of this many later entries are begun.
  std::size_t entries_ahead = 256;
  /// Those look-ups stop once they hold this much.
  std::size_t bytes_ahead = std::size_t{8} << 20U;
  /// Digests of the latest entries. A follower that lags further is compared once it is closer.
  std::size_t digest_history = 16'384;
  /// A program's computations that no peer has confirmed. Past this the oldest is done again.
  std::size_t unshared_bytes = std::size_t{16} << 20U;
  /// A leader's queries that wait for news, and apart from those, for proof of its lead. Further
  /// ones are refused.
  std::size_t open_queries = 16'384;
  /// The workers and trackers that a leader keeps track of. Further ones are refused.
  std::size_t lease_owners = 65'536;
  /// The steps of merges that are logged at once, and so how long a write waits behind them.
  std::size_t merge_steps_at_once = 64;
  /// With more runs than this in a table that is merging, look-ups are slow and writes are refused.
  std::size_t tiers = 64;
  /// What one read of a stream gives, though always a whole batch.
  std::size_t fetch_bytes = std::size_t{4} << 20U;
  /// The same for a queue.
  std::size_t pick_bytes = std::size_t{1} << 20U;
  /// The backups that copy one partition. Further ones are refused.
  std::size_t backups_at_once = 8;

  // The disk.

  /// With this much waiting to be written, the node takes on no more entries.
  std::size_t disk_backlog_bytes = std::size_t{128} << 20U;
  /// Appends to segments that are gathered in memory. Past this they are all written.
  std::size_t gathered_bytes = std::size_t{16} << 20U;
  /// What a stream or a queue logs whole in one turn. More is sideloaded, at the cost of a sync.
  std::size_t logged_bytes = std::size_t{256} << 10U;
  /// With this much being read, clients' reads are refused. Backups' are refused at half of it.
  std::size_t bytes_being_read = std::size_t{64} << 20U;
  /// The replicas that write a checkpoint at once.
  std::size_t checkpoints_at_once = 3;
  /// The tables that hold a step of a merge, or a range, in memory at once. Each stage holds a file
  /// and a read of each input.
  std::size_t stages = 4;
  /// Clients' listings of tables. Further ones are refused.
  std::size_t listings = 8;

  friend bool operator==(const Caps&, const Caps&) = default;
};

/// Every cap, with its name.
inline constexpr std::array kCapFields{
    std::pair{"polls", &Caps::polls},
    std::pair{"waiting_map_requests", &Caps::waiting_map_requests},
    std::pair{"kafka_reads_at_once", &Caps::kafka_reads_at_once},
    std::pair{"kafka_searches_at_once", &Caps::kafka_searches_at_once},
    std::pair{"outbox_round_bytes", &Caps::outbox_round_bytes},
    std::pair{"outbox_bytes", &Caps::outbox_bytes},
    std::pair{"subscriptions", &Caps::subscriptions},
    std::pair{"filter_bytes", &Caps::filter_bytes},
    std::pair{"subscriber_bytes", &Caps::subscriber_bytes},
    std::pair{"live_backlog_bytes", &Caps::live_backlog_bytes},
    std::pair{"remembered_publishers", &Caps::remembered_publishers},
    std::pair{"links", &Caps::links},
    std::pair{"unsent_bytes", &Caps::unsent_bytes},
    std::pair{"small_frame_bytes", &Caps::small_frame_bytes},
    std::pair{"moves_at_once", &Caps::moves_at_once},
    std::pair{"snapshot_fetches", &Caps::snapshot_fetches},
    std::pair{"held_messages", &Caps::held_messages},
    std::pair{"chunks_at_once", &Caps::chunks_at_once},
    std::pair{"entries_in_flight", &Caps::entries_in_flight},
    std::pair{"entries_ahead", &Caps::entries_ahead},
    std::pair{"bytes_ahead", &Caps::bytes_ahead},
    std::pair{"digest_history", &Caps::digest_history},
    std::pair{"unshared_bytes", &Caps::unshared_bytes},
    std::pair{"open_queries", &Caps::open_queries},
    std::pair{"lease_owners", &Caps::lease_owners},
    std::pair{"merge_steps_at_once", &Caps::merge_steps_at_once},
    std::pair{"tiers", &Caps::tiers},
    std::pair{"fetch_bytes", &Caps::fetch_bytes},
    std::pair{"pick_bytes", &Caps::pick_bytes},
    std::pair{"backups_at_once", &Caps::backups_at_once},
    std::pair{"disk_backlog_bytes", &Caps::disk_backlog_bytes},
    std::pair{"gathered_bytes", &Caps::gathered_bytes},
    std::pair{"logged_bytes", &Caps::logged_bytes},
    std::pair{"bytes_being_read", &Caps::bytes_being_read},
    std::pair{"checkpoints_at_once", &Caps::checkpoints_at_once},
    std::pair{"stages", &Caps::stages},
    std::pair{"listings", &Caps::listings},
};
static_assert(kCapFields.size() * sizeof(std::size_t) == sizeof(Caps));

}  // namespace weir
