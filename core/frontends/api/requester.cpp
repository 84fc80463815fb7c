#include "core/frontends/api/requester.h"

#include <fmt/core.h>

#include <utility>

namespace weir::api {
namespace {

Problem problem_of(Error why, bool answered, const tools::JsonRequest& request) {
  if (answered) {
    const Fate fate = why.code == ErrorCode::handler_failed ? Fate::failed : Fate::rejected;
    return {std::move(why), fate};
  }
  if (why.code == ErrorCode::unknown_outcome) {
    why.message += fmt::format(". Is a handler of the {} {} running?",
                               request.query ? "query" : "command", request.type);
    if (!request.query) why.message += " If it is a query, give query=true.";
  }
  return why;
}

}  // namespace

void Requester::open(const Completion<void>& done) {
  if (responses_) return done({});
  const std::string name(stream_of(Log::result));
  session_.admin().look_up(
      wire::DestinationKind::stream, name,
      lifetime_.guard([this, name, done](const Result<wire::DestinationMap>& log) {
        if (!log) return done(fail(tools::without_logs(log.error())));
        const auto ranges = std::make_shared<Result<std::vector<OffsetRange>>>(
            std::vector<OffsetRange>(log->partitions.size()));
        const Callback answered = after_calls(log->partitions.size(), [this, ranges, done] {
          if (*ranges && !responses_) {
            responses_.emplace(environment_, session_,
                               fmt::format("http-{:016x}", environment_.random.next()), **ranges,
                               [this](const TrackingEvent& event) {
                                 answered_ = event.step == TrackingEvent::Step::responded;
                               });
          }
          done(ranges->map([](const auto&) {}));
        });
        for (std::uint32_t partition = 0; partition < log->partitions.size(); ++partition) {
          session_.reader().offsets(name, partition,
                                    lifetime_.guard([=](const Result<OffsetRange>& range) {
                                      if (!range) *ranges = fail(range.error());
                                      if (*ranges) (**ranges)[partition] = *range;
                                      answered();
                                    }));
        }
      }));
}

void Requester::request(tools::JsonRequest request, std::vector<Header> headers, Duration timeout,
                        Done done) {
  open([this, request = std::move(request), headers = std::move(headers), timeout,
        done = std::move(done)](const Result<void>& opened) {
    const auto* log =
        session_.cluster().find(wire::DestinationKind::stream, stream_of(Log::command));
    Result<Message> message = opened.and_then([&]() -> Result<Message> {
      if (log == nullptr) return fail(tools::without_logs({ErrorCode::not_found, {}}));
      return tools::message_for(request, log->partitions.size());
    });
    if (!message) return done(tl::unexpected(Problem(message.error(), Fate::refused)));
    message->headers.insert(message->headers.end(), headers.begin(), headers.end());
    responses_->request(std::move(*message), timeout,
                        [this, done, about = tools::JsonRequest{request.type, {}, request.query}](
                            Result<std::string> result) {
                          const bool answered = std::exchange(answered_, false);
                          done(std::move(result).map_error([&](Error why) {
                            if (responses_->giving_up()) return Problem(why, Fate::unknown);
                            return problem_of(std::move(why), answered, about);
                          }));
                        });
  });
}

}  // namespace weir::api
