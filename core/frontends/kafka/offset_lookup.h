#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/frontends/kafka/fetcher.h"

namespace weir::kafka {

/// Serves one ListOffsets request. Destroying the lookup cancels the request.
///
/// For a timestamp, the partition names a range of one segment that may hold it, and the lookup
/// reads through that.
class OffsetLookup {
 public:
  /// `done` is called once, from the loop, and may destroy the lookup.
  OffsetLookup(Readers readers, const ListOffsets& request,
               std::function<void(const ListOffsets::Response&)> done);

 private:
  struct Search {
    client::Place place;
    std::int64_t timestamp = 0;
    ListOffsets::Answer* answer = nullptr;

    [[nodiscard]] bool wants_greatest() const {
      return timestamp == ListOffsets::kGreatestTimestamp;
    }
  };

  void proceed();
  void begin(Search& search);
  void seek(Search& search, Offset from);
  void scan(Search& search, wire::Bounds range);
  /// `next` says whether the search is over.
  template <class Answer>
  void ask(Search& search, const wire::StreamQuery& query, std::function<bool(const Answer&)> next);

  Readers readers_;
  std::function<void(const ListOffsets::Response&)> done_;
  ListOffsets::Response response_;
  std::vector<Search> searches_;
  std::size_t begun_ = 0;
  std::size_t ended_ = 0;
  Deferred proceed_;
  Lifetime lifetime_;
};

}  // namespace weir::kafka
