#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "core/frontends/kafka/high_watermarks.h"
#include "core/frontends/kafka/messages/records.h"
#include "core/frontends/kafka/records.h"
#include "core/frontends/kafka/server.h"

namespace weir::kafka {

/// A partition that a client may read, through this node.
struct Source {
  client::Place place;
  PartitionId partition;
  /// As in `Packing`.
  std::optional<Compression> compression;
};

/// What a `Fetcher` or an `OffsetLookup` needs in order to read partitions.
struct Readers {
  Environment environment;
  const Config& config;
  client::Operations& operations;
  HighWatermarks& high_watermarks;
  /// Finds the source for a topic and an index.
  std::function<Checked<Source>(const std::string&, std::int32_t)> locate;
  /// Charges bytes to the budget of the client that they are read for.
  std::function<void(std::size_t)> keep;
};

/// Serves one Fetch request, until it has enough bytes or its time is up. Destroying the fetcher
/// cancels the request.
class Fetcher {
 public:
  /// `done` is called once, from the loop, and may destroy the fetcher.
  Fetcher(Readers readers, const Fetch& request, Version version,
          std::function<void(const Fetch::Response&)> done);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher();

 private:
  struct Part {
    Source source;
    Fetch::Answer* answer = nullptr;
    Offset from;
    std::size_t limit = 0;
    std::string records{};
    bool reading = false;
    /// A read has returned something for this partition.
    bool served = false;
    /// This partition's part of the response is full, or has failed.
    bool over = false;
  };

  void proceed();
  void read(Part& part);
  void take(Part& part, const wire::Excerpt& excerpt);
  void finish();

  Readers readers_;
  HighWatermarks::Waiter waiter_;
  Version version_;
  std::size_t wanted_;
  std::size_t limit_;
  std::function<void(const Fetch::Response&)> done_;
  Fetch::Response response_;
  std::vector<Part> parts_;
  std::size_t bytes_ = 0;
  std::size_t reads_ = 0;
  /// There is no point in waiting for more.
  bool urgent_ = false;
  /// The wait is over: slow reads are not awaited if other reads have returned something.
  bool overdue_ = false;
  Timer timer_;
  Deferred proceed_;
  Lifetime lifetime_;
};

}  // namespace weir::kafka
