#include "core/frontends/kafka/offset_lookup.h"

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

constexpr std::size_t kScanStepBytes = std::size_t{1} << 20U;

}  // namespace

OffsetLookup::OffsetLookup(Readers readers, const ListOffsets& request,
                           std::function<void(const ListOffsets::Response&)> done)
    : readers_(readers),
      done_(std::move(done)),
      proceed_(readers.environment.tasks, [this] { proceed(); }) {
  answer_each(request.topics, response_.answers,
              [&](const std::string& topic, const ListOffsets::Partition& asked,
                  ListOffsets::Answer& answer) {
                const Checked<Source> source = readers_.locate(topic, asked.index);
                if (source && asked.timestamp >= ListOffsets::kEarliestLocal)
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
  if (search.timestamp >= 0 || search.wants_greatest()) return seek(search, Offset());
  ask<wire::Bounds>(search, wire::GetBounds{}, [&search](const wire::Bounds& bounds) {
    search.answer->offset = static_cast<std::int64_t>(
        (search.timestamp == ListOffsets::kLatest ? bounds.next : bounds.earliest).value);
    return true;
  });
}

void OffsetLookup::seek(Search& search, Offset from) {
  const wire::SeekStamp query{
      from, search.wants_greatest() ? std::nullopt : std::optional(search.timestamp)};
  ask<wire::Bounds>(search, query, [this, &search](const wire::Bounds& range) {
    if (range.earliest >= range.next) return true;
    scan(search, range);
    return false;
  });
}

void OffsetLookup::scan(Search& search, wire::Bounds range) {
  const auto sift = [this, &search, range](const wire::Excerpt& excerpt) {
    ListOffsets::Answer& answer = *search.answer;
    const bool greatest = search.wants_greatest();
    Offset next = std::max(range.earliest, excerpt.bounds.earliest);
    for_each_record(excerpt.batches, range.earliest, [&](Offset offset, const Record& record) {
      next = offset + 1;
      if (greatest ? *record.timestamp <= answer.timestamp : *record.timestamp < search.timestamp)
        return true;
      answer.offset = static_cast<std::int64_t>(offset.value);
      answer.timestamp = *record.timestamp;
      return greatest;
    });
    const bool through = next >= std::min(range.next, excerpt.bounds.next);
    if (greatest ? through : answer.offset >= 0) return true;
    through ? seek(search, next) : scan(search, {next, range.next});
    return false;
  };
  ask<wire::Excerpt>(search, wire::GetExcerpt{range.earliest, kScanStepBytes}, sift);
}

}  // namespace weir::kafka
