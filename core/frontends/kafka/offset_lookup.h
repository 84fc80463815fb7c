#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/frontends/kafka/fetcher.h"

namespace weir::kafka {

/// Serves one ListOffsets request. Destroying the lookup cancels the request.
///
/// A stream is indexed by the time at which it stored each batch, while clients mean the producers'
/// timestamps. So a search goes back to a little before the time, and reads on from there.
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
    std::size_t bytes_read = 0;
  };

  void proceed();
  void begin(Search& search);
  void scan(Search& search, Offset from);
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
