#include "core/client/consumers.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "core/routing/topics.h"
#include "core/routing/type_filter.h"

namespace weir::client {
namespace {

Place queue_named(const std::string& name) { return {wire::DestinationKind::queue, name}; }

Result<void> check_options(const TrackerOptions& options) {
  if (options.max_fetch_size == 0) {
    return fail(ErrorCode::invalid_argument, "the most messages in a batch must be at least 1");
  }
  return routing::check_name("consumer's name", options.consumer).and_then([&] {
    return routing::TypeFilter::compile(options.type_filter).map([](const auto&) {});
  });
}

}  // namespace

void Consumers::open(const WorkerOptions& options, Completion<std::uint64_t> done) {
  if (options.prefetch < 1 || options.prefetch > wire::kMaxPrefetch) {
    return fail_later(environment_.tasks, std::move(done),
                      {ErrorCode::invalid_argument,
                       fmt::format("the prefetch must be from 1 to {}", wire::kMaxPrefetch)});
  }
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.resolve(*begun.first, queue_named(options.queue),
                      [this, prefetch = options.prefetch,
                       finish = begun.second](const wire::DestinationMap& queue) {
                        const std::uint64_t id = workers_.next_id();
                        workers_.add(id, environment_, cluster_, queue, prefetch, timeout_);
                        finish(id);
                      });
}

std::uint64_t Consumers::open_detached(const wire::DestinationMap& queue) {
  const std::uint64_t id = workers_.next_id();
  workers_.add(id, environment_, cluster_, queue, wire::kMaxPrefetch, timeout_, Leases::detached);
  return id;
}

void Consumers::open(const TrackerOptions& options, Completion<std::uint64_t> done) {
  if (const Result<void> valid = check_options(options); !valid) {
    return fail_later(environment_.tasks, std::move(done), valid.error());
  }
  const std::uint64_t id = trackers_.next_id();
  const auto begun = operations_.begin<void>(
      timeout_, [this, id, done = std::move(done)](const Result<void>& joined) {
        if (!joined) trackers_.close(id, [](const Result<void>&) {});
        done(joined.map([id] { return id; }));
      });
  operations_.resolve(
      *begun.first, {wire::DestinationKind::stream, options.stream, options.partition},
      [this, id, options, finish = begun.second](const wire::DestinationMap& stream) {
        trackers_.add(id, environment_, cluster_, stream, options, timeout_).join(finish);
      });
}

template <class T>
void Consumers::visit(const Place& place, Completion<T> done,
                      std::function<void(ConsumerLink&, Operation&, Completion<T>)> next) {
  const std::uint64_t id = visits_.next_id();
  const auto begun =
      operations_.begin<T>(timeout_, [this, id, done = std::move(done)](Result<T> result) {
        visits_.discard(id);
        done(std::move(result));
      });
  operations_.resolve(*begun.first, place, [=, this](const wire::DestinationMap& found) {
    next(visits_.add(id, environment_, cluster_, operations_, found, place.partition, timeout_),
         *begun.first, begun.second);
  });
}

void Consumers::peek(const Place& queue, const wire::Peek& request,
                     Completion<std::vector<Delivery>> done) {
  visit<std::vector<Delivery>>(
      queue, std::move(done), [request](ConsumerLink& link, Operation& operation, auto finish) {
        link.ask<std::vector<wire::Ticket>>(
            operation, encode(wire::QueueQuery(request)), std::nullopt,
            [&link, &operation, finish](std::vector<wire::Ticket> tickets) {
              read_tickets(link, operation, std::move(tickets), finish);
            });
      });
}

void Consumers::counts(const Place& queue, Completion<QueueCounts> done) {
  visit<QueueCounts>(queue, std::move(done),
                     [](ConsumerLink& link, Operation& operation, auto finish) {
                       link.ask<QueueCounts>(operation, encode(wire::QueueQuery(wire::GetCounts{})),
                                             std::nullopt, finish);
                     });
}

void Consumers::order_queue(const Place& queue, const wire::QueueStep& step,
                            Completion<std::uint64_t> done) {
  visit<std::uint64_t>(
      queue, std::move(done), [step](ConsumerLink& link, Operation& operation, auto finish) {
        operation.note({ErrorCode::unknown_outcome, "the queue may or may not have been changed"});
        take_step(link, step, [finish](const Result<Decoder*>& result) {
          finish(decode_step<std::uint64_t>(result));
        });
      });
}

void Consumers::list_page(const Place& place, const wire::GetConsumers& request,
                          Completion<Page> done) {
  visit<Page>(place, std::move(done),
              [request, partition = place.partition](ConsumerLink& link, Operation& operation,
                                                     auto finish) {
                link.ask<Page>(operation, encode(wire::StreamQuery(request)), std::nullopt,
                               [partition, finish](Page page) {
                                 for (ConsumerInfo& info : page.first) info.partition = partition;
                                 finish(std::move(page));
                               });
              });
}

void Consumers::list_from(const Place& place, const std::string& from,
                          const std::shared_ptr<Infos>& all, const Completion<Infos>& done) {
  list_page(place, {from}, [this, place, from, all, done](Result<Page> page) {
    if (!page) return done(fail(page.error()));
    auto& [infos, next] = *page;
    std::ranges::move(infos, std::back_inserter(*all));
    if (!next) return done(std::move(*all));
    if (*next <= from) return done(fail(undecodable_answer()));
    list_from(place, *next, all, done);
  });
}

void Consumers::list(const std::string& stream, std::uint32_t partition, Completion<Infos> done) {
  list_from({wire::DestinationKind::stream, stream, partition}, {}, std::make_shared<Infos>(),
            done);
}

void Consumers::list_one(const std::string& stream, std::uint32_t partition,
                         const std::string& name, Completion<Infos> done) {
  list_page({wire::DestinationKind::stream, stream, partition}, {name, 1},
            [name, done = std::move(done)](Result<Page> page) {
              if (!page) return done(fail(page.error()));
              std::erase_if(page->first,
                            [&](const ConsumerInfo& info) { return info.name != name; });
              done(std::move(page->first));
            });
}

void Consumers::order(const std::string& stream, std::uint32_t partition,
                      const wire::TrackingStep& step, Completion<void> done) {
  visit<void>(
      {wire::DestinationKind::stream, stream, partition}, std::move(done),
      [step](ConsumerLink& link, Operation& operation, auto finish) {
        operation.note({ErrorCode::unknown_outcome, "the change may or may not have been made"});
        take_step<void>(link, step, finish);
      });
}

void Consumers::trim(const Place& place, std::optional<Offset> before, Completion<Offset> done) {
  visit<Offset>(
      place, std::move(done), [before](ConsumerLink& link, Operation& operation, auto finish) {
        operation.note(
            {ErrorCode::unknown_outcome, "the messages may or may not have been deleted"});
        take_step<Offset>(link, wire::Trim{before}, finish);
      });
}

void Consumers::order_sessions(const std::vector<wire::SessionStoreStep>& steps,
                               Completion<Statuses> done) {
  visit<Statuses>(
      session_store_place(), std::move(done),
      [steps](ConsumerLink& link, Operation& operation, auto finish) {
        operation.note({ErrorCode::unknown_outcome, "the change may or may not have been made"});
        const auto statuses = std::make_shared<Statuses>(steps.size());
        const Callback answered =
            after_calls(steps.size(), [statuses, finish] { finish(std::move(*statuses)); });
        for (std::size_t i = 0; i < steps.size(); ++i) {
          const std::string step = encode_string(steps[i]);
          link.step(step, ConsumerLink::weight_by_size(step),
                    [i, statuses, answered, finish](const Result<Decoder*>& result) {
                      const auto status = decode_step<wire::SessionStoreStatus>(result);
                      if (!status) return finish(fail(status.error()));
                      (*statuses)[i] = *status;
                      answered();
                    });
        }
      });
}

void Consumers::on_map() {
  workers_.on_map();
  trackers_.on_map();
  visits_.on_map();
}

void Consumers::abandon(const Error& why) {
  workers_.abandon(why);
  trackers_.abandon(why);
  visits_.abandon(why);
}

}  // namespace weir::client
