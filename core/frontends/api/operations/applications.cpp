// States' commands and queries, requests to handlers, their failures, and timers.

#include <utility>

#include "core/frontends/api/routes.h"

namespace weir::api {
namespace {

StateRequest state_request(const Call& call) {
  return {call.fields().required("state"), std::move(call.input->body), call.fields().bytes("key")};
}

void execute(const CallPointer& call) {
  StateRequest command = state_request(*call);
  command.id = call->id();
  call->delegate.session.states().execute(std::move(command), [call](const Execution& execution) {
    if (const auto* refused = std::get_if<Refused>(&execution))
      return call->fail({refused->error, Fate::refused});
    if (const auto* unknown = std::get_if<Unknown>(&execution)) {
      return call->fail(
          Error{ErrorCode::unknown_outcome,
                "the command may or may not have been applied: " + unknown->cause.message});
    }
    const auto& receipt = std::get<Receipt>(execution);
    std::optional<Problem> problem;
    if (!receipt.applied)
      problem.emplace(Error{ErrorCode::invalid_argument, receipt.result}, Fate::rejected);
    call->reply(tools::receipt_text(receipt), problem);
  });
}

void query(const CallPointer& call) {
  call->delegate.session.states().query(
      state_request(*call), [call](const Result<std::string>& answer) {
        answer ? call->reply(tools::result_text(*answer)) : call->fail(answer.error());
      });
}

void request(const CallPointer& call) {
  const Fields fields = call->fields();
  Input& input = *call->input;
  const Duration timeout =
      fields.duration("timeout", kLongestWait).value_or(call->delegate.context.config.timeout);
  if (timeout == Duration()) reject("'timeout' must be above zero");
  call->delegate.requester.request(
      {fields.required("type"), input.body.empty() ? "{}" : std::move(input.body),
       fields.flag("query"), fields.bytes("key"), call->id()},
      input.headers, timeout, [call](const tl::expected<std::string, Problem>& result) {
        result ? call->reply(tools::result_text(*result)) : call->fail(result.error());
      });
}

Json list_failures(const Errand& errand) {
  const auto count = errand.fields.number<std::uint32_t>("count", 1, kMaxItems).value_or(100);
  return {
      {"errors", tools::array_of(must(tools::list_failures(errand.fields.text("consumer"), count,
                                                           errand.client, errand.wanted)),
                                 tools::failure_json)}};
}

Json show_failure(const Errand& errand) {
  return tools::failure_json(
      must(tools::find_failure(errand.fields.required("failure"), errand.client)));
}

Json retry_failure(const Errand& errand) {
  return tools::retried_json(must(tools::retry_failure(
      errand.fields.required("failure"), errand.fields.flag("repeat_effects"), errand.client)));
}

std::string trace_saga(const Errand& errand) {
  std::vector<std::string> steps;
  for (const tools::SagaStep& step :
       must(tools::trace_saga(errand.fields.required("place"), errand.fields.texts("stream"),
                              errand.client, errand.warn, kMaxItems, errand.wanted))) {
    steps.push_back(tools::step_text(step));
  }
  return list_text("steps", steps);
}

/// A scan of the logs may take long, so it ends when its client hangs up.
template <auto work>
void scan(const CallPointer& call) {
  call->exchange.keep(nullptr);
  errand<work>(call);
}

std::string list_timers(const Errand& errand) {
  const TimerPage page = must(errand.client.timers(page_start(errand.fields)));
  std::vector<std::string> timers;
  for (const PendingTimer& timer : page.timers) timers.push_back(tools::timer_text(timer));
  return list_text("timers", timers,
                   {{"undelivered", page.undelivered}, {"next", next_page(page.next)}});
}

void change_timer(const CallPointer& call, std::optional<When> when) {
  const std::string id = call->fields().required("timer");
  const char* outcome = when ? "moved" : "cancelled";
  call->delegate.session.part<client::Timers>().order(
      {id, std::move(when)}, [call, id, outcome](const Result<client::Timers::Due>& pending) {
        if (!pending) return call->fail(pending.error());
        if (*pending)
          return call->reply(tools::text_of(tools::timer_change_json(id, outcome, std::nullopt)));
        call->fail(Error{ErrorCode::not_found,
                         "no timer '" + id + "' is pending; it may have fired already"});
      });
}

void move_timer(const CallPointer& call) {
  std::optional<When> when = read_when(call->fields(), call->delegate.context.config);
  if (!when) reject("one of 'delay', 'at' and 'cron' is required");
  change_timer(call, std::move(when));
}

void cancel_timer(const CallPointer& call) { change_timer(call, std::nullopt); }

}  // namespace

Routes application_routes() {
  constexpr Route::Body kRaw = Route::Body::raw;
  return {
      {"POST", "/v1/states/{state}/execute", "execute", "Send a command to a state",
       "key:state_key key_base64 id", "Receipt", execute, kRaw},
      {"POST", "/v1/states/{state}/query", "query", "Query a state", "key:state_key key_base64",
       "Result", query, kRaw},
      {"POST", "/v1/requests/{type}", "request",
       "Send a command or a query to the handlers, and get its result",
       "query key:routing_key key_base64 id timeout", "Result", request, kRaw},
      {"GET", "/v1/errors", "listErrors", "List the latest failures of handlers", "consumer count",
       "Failures", scan<list_failures>},
      {"GET", "/v1/errors/{failure}", "getError", "Show one failure of a handler", "",
       "HandlerFailure", errand<show_failure>},
      {"POST", "/v1/errors/{failure}/retry", "retryError",
       "Give a failed message to its handler again", "repeat_effects", "Retried",
       errand<retry_failure>},
      {"GET", "/v1/trace/{place}", "trace",
       "List all that has followed from a message's first cause", "stream:further_streams", "Saga",
       scan<trace_saga>},
      {"GET", "/v1/timers", "listTimers", "List a page of the pending timers, the soonest first",
       "from:page", "Timers", errand<list_timers>},
      {"PATCH", "/v1/timers/{timer}", "moveTimer", "Give a timer another time",
       "delay at cron zone", "TimerChange", move_timer},
      {"DELETE", "/v1/timers/{timer}", "cancelTimer", "Cancel a timer", "", "TimerChange",
       cancel_timer}};
}

}  // namespace weir::api
