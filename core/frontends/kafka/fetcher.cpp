#include "core/frontends/kafka/fetcher.h"

#include <algorithm>
#include <utility>

namespace weir::kafka {
namespace {

constexpr Version kZstdSince = 10;
constexpr Duration kSlowReadGrace = std::chrono::milliseconds(500);

Format format_for(Version version) {
  if (version >= 4) return Format::batched;
  return version >= 2 ? Format::timestamped : Format::plain;
}

void report(Fetch::Answer& answer, const wire::Bounds& bounds) {
  answer.earliest = static_cast<std::int64_t>(bounds.earliest.value);
  answer.next = std::max(answer.next, static_cast<std::int64_t>(bounds.next.value));
}

}  // namespace

Fetcher::Fetcher(Readers readers, const Fetch& request, Version version,
                 std::function<void(const Fetch::Response&)> done)
    : readers_(readers),
      waiter_(readers.high_watermarks.new_waiter()),
      version_(version),
      wanted_(std::max(request.min_bytes, 0)),
      limit_(std::min<std::size_t>(std::max(request.max_bytes, 1),
                                   readers.config.limits.max_buffered_bytes / 2 + 1)),
      done_(std::move(done)),
      timer_(readers.environment.clock),
      proceed_(readers.environment.tasks, [this] { proceed(); }) {
  answer_each(request.topics, response_.topics,
              [&](const std::string& topic, const Fetch::Partition& asked, Fetch::Answer& answer) {
                Checked<Source> source = readers_.locate(topic, asked.index);
                if (!source || asked.offset < 0) {
                  answer.status = source ? Status::offset_out_of_range : source.error().status;
                  if (version >= Fetch::kByIdSince && topic.empty())
                    answer.status = Status::unknown_topic_id;
                  urgent_ = true;
                  return;
                }
                readers_.high_watermarks.enter(source->partition, waiter_, proceed_);
                parts_.push_back({std::move(*source), &answer, Offset(asked.offset),
                                  static_cast<std::size_t>(std::max(asked.max_bytes, 1))});
              });
  timer_.set(
      std::clamp<Duration>(std::chrono::milliseconds(request.wait_ms), Duration(), wire::kMaxWait),
      [this] {
        urgent_ = true;
        proceed_.request();
        timer_.set(kSlowReadGrace, [this] {
          overdue_ = true;
          proceed_.request();
        });
      });
  proceed_.request();
}

Fetcher::~Fetcher() {
  for (const Part& part : parts_) readers_.high_watermarks.leave(part.source.partition, waiter_);
}

void Fetcher::proceed() {
  const bool enough = urgent_ || bytes_ >= std::min(wanted_, limit_);
  for (Part& part : parts_) {
    if (part.reading || part.over) continue;
    const wire::Bounds* known = readers_.high_watermarks.find(part.source.partition);
    if (known != nullptr) report(*part.answer, *known);
    if (known != nullptr && known->next == part.from) continue;
    // Each read in flight may return as many bytes as its limit allows.
    const std::size_t expected = bytes_ + reads_ * std::min(part.limit, limit_);
    if (reads_ < readers_.config.caps.kafka_reads_at_once && expected < limit_ &&
        !(enough && part.served))
      read(part);
  }
  if (reads_ == 0 ? enough : overdue_ && bytes_ > 0) finish();
}

void Fetcher::read(Part& part) {
  part.reading = true;
  ++reads_;
  const wire::GetExcerpt query{part.from,
                               std::min(part.limit - part.records.size(), limit_ - bytes_)};
  readers_.operations.long_poll<wire::Excerpt>(
      part.source.place, client::stream_query(query), Duration(), readers_.config.patience(),
      lifetime_.guard([this, &part](const Result<wire::Excerpt>& excerpt) {
        part.reading = false;
        --reads_;
        excerpt ? take(part, *excerpt) : void(part.answer->status = status_of(excerpt.error()));
        part.over = part.over || part.answer->status != Status::none;
        urgent_ = urgent_ || part.over;
        proceed_.request();
      }));
}

void Fetcher::take(Part& part, const wire::Excerpt& excerpt) {
  const wire::Bounds& bounds = excerpt.bounds;
  readers_.high_watermarks.follow(part.source.partition, part.source.place, bounds);
  report(*part.answer, bounds);
  if (part.from < bounds.earliest || part.from > bounds.next)
    part.answer->status = Status::offset_out_of_range;
  part.served = !excerpt.batches.empty();
  const std::size_t before = part.records.size();
  const std::size_t room = before + limit_ - std::min(bytes_, limit_);
  RecordWriter writer(part.records,
                      {format_for(version_), part.source.compression, version_ >= kZstdSince},
                      part.from);
  for_each_record(excerpt.batches, part.from, [&](Offset /*offset*/, const Record& record) {
    // A record that is larger than the client's limits must still get through.
    const std::size_t limit = !part.records.empty() ? std::min(part.limit, room)
                              : bytes_ > 0          ? room
                                                    : std::string::npos;
    part.over = !writer.add(record, limit) || part.records.size() >= part.limit;
    return !part.over;
  });
  part.from = writer.finish();
  bytes_ += part.records.size() - before;
  readers_.keep(part.records.size() - before);
}

void Fetcher::finish() {
  for (Part& part : parts_) {
    // Sends the records first. The client meets the error again with its next request.
    if (!part.records.empty()) part.answer->status = Status::none;
    part.answer->records = Bytes(std::move(part.records));
  }
  std::exchange(done_, nullptr)(Fetch::Response(std::move(response_)));
}

}  // namespace weir::kafka
