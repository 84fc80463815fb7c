#include "core/frontends/kafka/offset_lookup.h"

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

/// How far a producer's clock may be ahead of the leader's.
constexpr std::int64_t kClockSlackMs = 60'000;
constexpr std::size_t kScanStepBytes = std::size_t{1} << 20U;
constexpr std::size_t kMaxScanBytes = std::size_t{256} << 20U;

}  // namespace

OffsetLookup::OffsetLookup(Readers readers, const ListOffsets& request,
                           std::function<void(const ListOffsets::Response&)> done)
    : readers_(readers),
      done_(std::move(done)),
      proceed_(readers.environment.tasks, [this] { proceed(); }) {
  answer_each(request.topics, response_.topics,
              [&](const std::string& topic, const ListOffsets::Partition& asked,
                  ListOffsets::Answer& answer) {
                const Checked<Source> source = readers_.locate(topic, asked.index);
                if (source && asked.timestamp >= ListOffsets::kEarliest)
                  return searches_.push_back({source->place, asked.timestamp, &answer});
                answer.status = source ? Status::unsupported_version : source.error().status;
              });
  proceed_.request();
}

void OffsetLookup::proceed() {
  if (ended_ == searches_.size())
    return std::exchange(done_, nullptr)(ListOffsets::Response(std::move(response_)));
  const std::size_t at_once = readers_.config.caps.kafka_searches_at_once;
  while (begun_ < std::min(searches_.size(), ended_ + at_once)) begin(searches_[begun_++]);
}

template <class Answer>
void OffsetLookup::ask(Search& search, const wire::StreamQuery& query,
                       std::function<bool(const Answer&)> next) {
  readers_.operations.long_poll<Answer>(
      search.place, client::stream_query(query), Duration(), readers_.config.patience(),
      lifetime_.guard([this, &search, next = std::move(next)](const Result<Answer>& answer) {
        if (answer && !next(*answer)) return;
        if (!answer) search.answer->status = status_of(answer.error());
        ++ended_;
        proceed_.request();
      }));
}

void OffsetLookup::begin(Search& search) {
  if (search.timestamp < 0) {
    return ask<wire::Bounds>(search, wire::GetBounds{}, [&search](const wire::Bounds& bounds) {
      search.answer->offset = static_cast<std::int64_t>(
          (search.timestamp == ListOffsets::kLatest ? bounds.next : bounds.earliest).value);
      return true;
    });
  }
  using std::chrono::milliseconds;
  const auto now = std::chrono::duration_cast<milliseconds>(
      readers_.environment.clock.wall().time_since_epoch());
  const WallTime start{
      milliseconds(std::min<std::int64_t>(search.timestamp, now.count()) - kClockSlackMs)};
  ask<Offset>(search, wire::SeekTime{start}, [this, &search](const Offset& from) {
    scan(search, from);
    return false;
  });
}

void OffsetLookup::scan(Search& search, Offset from) {
  ask<wire::Excerpt>(search, wire::GetExcerpt{from, kScanStepBytes},
                     [this, &search, from](const wire::Excerpt& excerpt) {
                       ListOffsets::Answer& answer = *search.answer;
                       Offset next = std::max(from, excerpt.bounds.earliest);
                       // Past its limit, the search returns the offset reached. That is too early,
                       // and so skips nothing.
                       const bool weary = search.bytes_read >= kMaxScanBytes;
                       for_each_record(excerpt.batches, from,
                                       [&](Offset offset, const Record& record) {
                                         next = offset + 1;
                                         if (*record.timestamp < search.timestamp && !weary)
                                           return true;
                                         answer.offset = static_cast<std::int64_t>(offset.value);
                                         answer.timestamp = *record.timestamp;
                                         return false;
                                       });
                       if (answer.offset >= 0 || next >= excerpt.bounds.next) return true;
                       search.bytes_read += kScanStepBytes;
                       scan(search, next);
                       return false;
                     });
}

}  // namespace weir::kafka
