// How a connection produces, fetches and deletes records.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/frontends/kafka/connection.h"
#include "core/frontends/kafka/producer_ids.h"
#include "core/frontends/kafka/topic_settings.h"

namespace weir::kafka {
namespace {

/// A request's batches may together decompress to this many times the limit for one batch.
constexpr std::size_t kRunsInARequest = 4;
constexpr Duration kShortestTimeout = std::chrono::seconds(1);

/// Whether a client would send the batch again.
bool is_passing(Status status) {
  return status == Status::not_leader_or_follower || status == Status::request_timed_out ||
         status == Status::not_enough_replicas ||
         status == Status::not_enough_replicas_after_append ||
         status == Status::unknown_topic_or_partition;
}

}  // namespace

Checked<const wire::DestinationMap*> Connection::served_here(const wire::DestinationMap* stream,
                                                             std::int32_t partition) const {
  const wire::PartitionMap& placed = stream->partitions[partition];
  const NodeId self = server_context_.gateway.self();
  if (std::ranges::count(placed.members, self) > 0 || namespace_context_->leader_of(placed) == self)
    return stream;
  server_context_.tracer.probe(Probe::kafka_client_redirected);
  return refuse(Status::not_leader_or_follower, "this node has no replica of the partition");
}

Checked<const wire::DestinationMap*> Connection::writable(const std::string& topic,
                                                          std::int32_t partition) const {
  return namespace_context_->find(topic, partition)
      .and_then([&](const wire::DestinationMap* stream) -> Checked<const wire::DestinationMap*> {
        if (rights_.may_store(topic_of(topic), stream->options.bindings)) return stream;
        return refuse(Status::topic_authorization_failed,
                      fmt::format("the user '{}' lacks the right publish on '{}'", rights_.user,
                                  topic_of(topic)));
      });
}

Checked<const wire::DestinationMap*> Connection::readable(const std::string& topic,
                                                          std::int32_t partition) const {
  return namespace_context_->find(topic, partition)
      .and_then([&](const wire::DestinationMap* stream) -> Checked<const wire::DestinationMap*> {
        const Result<void> allowed =
            server_context_.gateway.check_reading(rights_, wire::DestinationKind::stream, topic);
        if (allowed) return stream;
        return refuse(allowed.error().code == ErrorCode::denied
                          ? Status::topic_authorization_failed
                          : Status::unknown_topic_or_partition);
      });
}

void Connection::handle(Exchange& exchange, InitProducerId& request) {
  if (request.transaction)
    return answer(exchange,
                  InitProducerId::Response{Status::transactional_id_authorization_failed});
  const std::int64_t id =
      new_producer_id(server_context_.environment.random, namespace_context_->map());
  answer(exchange, InitProducerId::Response{Status::none, id, 0});
}

void Connection::handle(Exchange& exchange, Produce& request) {
  struct Progress {
    Produce::Response response;
    std::size_t open = 1;
  };
  const auto progress = std::make_shared<Progress>();
  const bool silent = request.acks == 0;
  const auto settle = [this, &exchange, progress, silent] {
    if (--progress->open == 0)
      silent ? conclude(exchange, {}) : answer(exchange, progress->response);
  };
  const Config& config = server_context_.config;
  const MonotonicTime deadline =
      server_context_.environment.clock.now() +
      std::min(config.timeout,
               std::max<Duration>(std::chrono::milliseconds(request.timeout_ms), kShortestTimeout));
  const std::size_t run_bytes = config.max_batch_bytes();
  std::size_t left = kRunsInARequest * run_bytes;

  answer_each(
      request.topics, progress->response.topics,
      [&](const std::string& topic, const Produce::Partition& asked, Produce::Answer& answered) {
        const auto reject = [&exchange, &answered, silent](const Refusal& refusal,
                                                           bool idempotent) {
          answered.status = refusal.status;
          answered.why = refusal.why;
          // Closing is the only way to report an error with acks=0. After a retriable error, an
          // idempotent producer's next batches would be refused as out of order, which some clients
          // take for a loss.
          exchange.last = exchange.last || silent || (idempotent && is_passing(refusal.status));
        };
        if (request.acks < -1 || request.acks > 1)
          return reject({Status::invalid_required_acks, "acks must be 0, 1 or all"}, false);
        if (request.transaction)
          return reject(
              {Status::transactional_id_authorization_failed, "transactions are not supported"},
              false);
        const bool idempotent = is_stamped(asked.records.view());
        const auto stream = writable(topic, asked.index).and_then([&](const auto* found) {
          return served_here(found, asked.index);
        });
        if (!stream) return reject(stream.error(), idempotent);
        if (const auto limit = max_batch_bytes_of(**stream);
            limit && asked.records.size() > *limit) {
          return reject(
              {Status::message_too_large,
               fmt::format("a batch is over the topic's max.message.bytes of {}", *limit)},
              idempotent);
        }
        const std::size_t allowed = std::min(run_bytes, left);
        Checked<Produced> produced = read_records(asked.records, topic_of(topic),
                                                  {config.limits.max_message_bytes, allowed});
        // A batch that failed may have been decompressed first, so it is charged too.
        left -= produced ? produced->run.size() : allowed / 2;
        if (!produced) return reject(produced.error(), idempotent);
        if (produced->stamp) {
          produced->stamp->resumes = may_have_known_predecessor(produced->stamp->producer, **stream,
                                                                namespace_context_->map());
        }
        keep(exchange, produced->run.size());
        ++progress->open;
        const PartitionId partition = (*stream)->partitions[asked.index].route.partition;
        const std::uint32_t count = produced->count;
        namespace_context_->produce_path.store(
            **stream, asked.index, std::move(*produced), rights_.user, deadline,
            lifetime_.guard([=, namespace_context = namespace_context_,
                             &answered](const Checked<Offset>& first) {
              if (first)
                namespace_context->high_watermarks.extend(partition, {Offset(), *first + count});
              first ? void(answered.offset = static_cast<std::int64_t>(first->value))
                    : reject(first.error(), idempotent);
              settle();
            }));
      });
  settle();
}

Readers Connection::readers(Exchange& exchange) {
  const auto locate = [this](const std::string& topic, std::int32_t partition) {
    return readable(topic, partition)
        .and_then([&](const auto* stream) { return served_here(stream, partition); })
        .map([&](const wire::DestinationMap* stream) {
          return Source{
              {stream->kind, topic, static_cast<std::uint32_t>(partition), stream->created},
              stream->partitions[partition].route.partition,
              compression_of(*stream)};
        });
  };
  return {server_context_.environment,
          server_context_.config,
          namespace_context_->agent.operations,
          namespace_context_->high_watermarks,
          locate,
          [this, &exchange](std::size_t bytes) { keep(exchange, bytes); }};
}

void Connection::handle(Exchange& exchange, Fetch& request) {
  if (request.session != 0 && request.session_epoch > 0)
    return answer(exchange, Fetch::Response{Status::fetch_session_id_not_found});
  for (Topic<Fetch::Partition>& topic : request.topics) {
    if (topic.id == TopicId()) continue;
    if (const std::string* name = namespace_context_->name_of(topic.id)) topic.name = *name;
  }
  fetcher_ = std::make_unique<Fetcher>(readers(exchange), request, exchange.header.version,
                                       [this, &exchange](const Fetch::Response& response) {
                                         fetcher_.reset();
                                         answer(exchange, response);
                                       });
}

void Connection::handle(Exchange& exchange, ListOffsets& request) {
  offset_lookup_ = std::make_unique<OffsetLookup>(
      readers(exchange), request, [this, &exchange](const ListOffsets::Response& response) {
        offset_lookup_.reset();
        answer(exchange, response);
      });
}

void Connection::handle(Exchange& exchange, DeleteRecords& request) {
  const auto response = std::make_shared<DeleteRecords::Response>();
  // A partition that is named again and again gets one step, for the last of its offsets.
  struct Trim {
    CatalogVersion created;
    std::optional<Offset> before;
    std::vector<DeleteRecords::Answer*> answers;
  };
  std::map<std::pair<std::string, std::int32_t>, Trim> trims;
  answer_each(request.topics, response->answers,
              [&](const std::string& topic, const DeleteRecords::Partition& asked,
                  DeleteRecords::Answer& answered) {
                const auto stream = changeable(topic, asked.index);
                answered.status = stream && asked.before < DeleteRecords::kAll
                                      ? Status::offset_out_of_range
                                      : status_in(stream);
                if (answered.status != Status::none) return;
                Trim& trim = trims[{topic, asked.index}];
                trim.created = (*stream)->created;
                trim.before = asked.before == DeleteRecords::kAll
                                  ? std::nullopt
                                  : std::optional(Offset(asked.before));
                trim.answers.push_back(&answered);
              });
  const Callback trimmed =
      after_calls(trims.size() + 1,
                  serving_.guard([this, &exchange, response] { answer(exchange, *response); }));
  for (auto& [place, trim] : trims) {
    const auto& [topic, index] = place;
    namespace_context_->agent.consumers.trim(
        {wire::DestinationKind::stream, topic, static_cast<std::uint32_t>(index), trim.created},
        trim.before,
        [response, trimmed, answers = std::move(trim.answers)](const Result<Offset>& earliest) {
          for (DeleteRecords::Answer* each : answers) {
            earliest ? void(each->earliest = static_cast<std::int64_t>(earliest->value))
                     : void(each->status = status_of(earliest.error()));
          }
          trimmed();
        });
  }
  trimmed();
}

}  // namespace weir::kafka
