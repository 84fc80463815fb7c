// One message's way from its sender to its handlers, or else some of the clients' operations.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "reports/chart.h"
#include "reports/pictures.h"
#include "reports/trail.h"

namespace weir::reports {
namespace {

using Party = Chart::Party;
using Role = Chart::Role;

/// The type without its package, and the value or else the key.
std::string name_of(const TrackingEvent& message, bool with_value = true) {
  std::string_view type = message.type;
  if (type.ends_with(".Result")) return "the result";
  type.remove_prefix(type.rfind('.') + 1);
  const std::string name = type.empty() ? "a message to " + message.topic : std::string(type);
  if (with_value && !message.value.empty()) return name + " " + clip(message.value, 60);
  return message.key.empty() ? name : name + " " + message.key;
}

void add_requests(const std::vector<const Step*>& steps, Role role, Chart& chart) {
  using enum TrackingEvent::Step;
  for (const Step* step : steps) {
    const Party requester{role, step->event.instance};
    if (step->event.step == requested) {
      chart.rows.push_back({step->at, requester, {}, "requests " + name_of(step->event)});
    } else if (step->event.step == responded) {
      chart.rows.push_back({step->at, {}, requester, "gets the first result", Tone::good, true});
    } else {
      chart.rows.push_back({step->at, requester, requester, "gives up waiting", Tone::bad});
    }
  }
}

/// `done` has what the fakes have done for this message so far.
void add_outside(const Visit& visit, const Party& handler, std::vector<std::string>& done,
                 Chart& chart) {
  using enum OutsideStep::Leg;
  for (const OutsideStep* step : visit.outside) {
    const Party service{Role::service, step->service};
    if (step->leg == answered) {
      chart.rows.push_back({step->at, service, handler, "replies", Tone::plain, true});
    } else if (step->leg == lost) {
      chart.rows.push_back({step->at, service, handler, "the reply is lost", Tone::bad, true});
    } else if (step->leg == refused) {
      chart.rows.push_back({step->at, handler, service, step->what + ": refused", Tone::bad});
    } else {
      const bool again = std::ranges::count(done, step->what) > 0;
      done.push_back(step->what);
      chart.rows.push_back({step->at, handler, service, (again ? "again: " : "") + step->what,
                            again ? Tone::warning : Tone::plain});
    }
  }
}

void add_ending(const Visit& visit, const Party& handler, Chart& chart) {
  using enum TrackingEvent::Step;
  if (visit.outcome == nullptr) {
    Instant last = visit.tries.back()->at;
    if (!visit.outside.empty()) last = std::max(last, visit.outside.back()->at);
    if (!visit.requests.empty()) last = std::max(last, visit.requests.back()->at);
    return chart.rows.push_back({last, handler, handler, "the handler never returns", Tone::bad});
  }
  const Instant ended = visit.outcome->at;
  const TrackingEvent::Step outcome = visit.outcome->event.step;
  if (outcome == failed)
    chart.rows.push_back({ended, handler, handler, "fails for good", Tone::bad});
  if (outcome == rejected)
    chart.rows.push_back({ended, handler, handler, "rejects it", Tone::warning});
  if (outcome == handled) chart.rows.push_back({ended, handler, handler, "returns", Tone::good});
  // A send is traced once its batch is acknowledged, which may be after its reader has it.
  for (const Step* send : visit.sends) {
    const bool repeat = send->event.step == deduplicated;
    chart.rows.push_back(
        {ended,
         handler,
         {},
         fmt::format("{} {}", repeat ? "deduplicated:" : "sends", name_of(send->event)),
         repeat ? Tone::warning : Tone::plain});
  }
  if (visit.position == nullptr) {
    chart.rows.push_back({ended, handler, handler, "stores no position past it", Tone::warning});
  } else if (const TrackingEvent& position = visit.position->event; position.step == stored) {
    chart.rows.push_back({visit.position->at,
                          handler,
                          {},
                          fmt::format("stores the position {}", position.index),
                          Tone::good});
  } else {
    chart.rows.push_back({visit.position->at,
                          {},
                          handler,
                          "refuses the position: the claim has moved",
                          Tone::bad,
                          true});
  }
}

void add_visits(const Trail& trail, const std::string& subject, Chart& chart) {
  std::vector<std::string> done;
  for (const Visit& visit : trail.visits) {
    const TrackingEvent& call = visit.tries.front()->event;
    const Party handler{Role::handler, call.instance};
    chart.rows.push_back({visit.tries.front()->at,
                          {},
                          handler,
                          fmt::format("{} {} to {}", visit.repeats ? "redelivers" : "delivers",
                                      subject, call.consumer),
                          visit.repeats ? Tone::warning : Tone::plain});
    for (std::size_t at = 1; at < visit.tries.size(); ++at) {
      chart.rows.push_back(
          {visit.tries[at]->at, handler, handler, "has thrown; tries again", Tone::warning});
    }
    for (const Step* order : visit.orders)
      chart.rows.push_back({order->at, handler, {}, clip(describe_order(order->event), 80)});
    add_requests(visit.requests, Role::handler, chart);
    add_outside(visit, handler, done, chart);
    add_ending(visit, handler, chart);
  }
}

Chart chart_of(const Trail& trail) {
  const TrackingEvent& message = trail.first->event;
  Chart chart{
      fmt::format("The way of {}", name_of(message, /*with_value=*/false)),
      trail.visits.empty()
          ? "No handler got this request."
          : fmt::format(
                "It is the message {}. Time runs down; amber marks work that was done again.",
                trail.place())};
  add_requests(trail.requester, Role::client, chart);
  add_visits(trail, "it", chart);
  return chart;
}

/// Adds the ways of the messages that have followed from this one, the nearest first.
void add_saga(const Trail& first, const std::vector<Trail>& all, Chart& chart) {
  constexpr std::size_t kMostRows = 48;
  std::vector<const Trail*> saga{&first};
  for (std::size_t next = 0; next < saga.size(); ++next) {
    const std::string place = saga[next]->place();
    for (const Trail& each : all) {
      if (place.empty() || each.first->event.cause != place || std::ranges::count(saga, &each) > 0)
        continue;
      if (chart.rows.size() >= kMostRows) return;
      add_visits(each, name_of(each.first->event, /*with_value=*/false), chart);
      saga.push_back(&each);
    }
  }
}

bool mentions(std::string_view text, std::string_view word) {
  const auto in_word = [text](std::size_t at) {
    return at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '-');
  };
  for (std::size_t at = text.find(word); !word.empty() && at != std::string_view::npos;
       at = text.find(word, at + 1)) {
    if (!in_word(at - 1) && !in_word(at + word.size())) return true;
  }
  return false;
}

/// A short story with a mishap in it is best, and better still if the failure names its key.
int interest_of(const Recording& recording, const Trail& trail) {
  const auto any = [&trail](auto test) {
    return static_cast<int>(std::ranges::any_of(trail.visits, test));
  };
  const auto rows = static_cast<int>(chart_of(trail).rows.size());
  int score =
      12 * any([](const Visit& each) { return each.repeats; }) +
      12 * any([](const Visit& each) { return each.repeats && !each.outside.empty(); }) +
      4 * any([](const Visit& each) { return !each.outside.empty(); }) +
      4 * any([](const Visit& each) { return each.outcome == nullptr || each.tries.size() > 1; }) +
      static_cast<int>(!trail.visits.empty()) - std::max(0, rows - 18);
  const bool answered = std::ranges::any_of(trail.requester, [](const Step* each) {
    return each->event.step == TrackingEvent::Step::responded;
  });
  if (answered && !recording.failure) score += 14;
  if (recording.failure && mentions(recording.failure->message, trail.first->event.key))
    score += 1000;
  return score;
}

/// Those that prove the failure and a few of their time or, with none, those around the slowest.
Chart chart_of_operations(const Recording& recording) {
  constexpr std::size_t kShown = 9;
  std::vector<const Exchange*> all;
  for (const Exchange& each : recording.exchanges) all.push_back(&each);
  if (all.empty())
    return {"Sequence",
            "No message was handled and no operation was made, so there is nothing to draw."};
  const auto significance = [&recording](const Exchange* each) {
    const Duration ended = each->completed.value_or(each->invoked).time;
    const bool troubled = !incidents_during(recording, each->invoked.time, ended).empty();
    return std::tuple(each->proves, troubled && !each->host.starts_with("admin"), each->succeeded,
                      ended - each->invoked.time);
  };
  const Exchange& centre = **std::ranges::max_element(all, {}, significance);
  Chart chart = centre.proves ? Chart{"The operations around the failure",
                                      "Those in red prove it. Time runs down."}
                              : Chart{"The operations around a slow one",
                                      "The run had no request and no handler. The slow operation "
                                      "is in amber, and time runs down."};
  std::ranges::stable_sort(all, {}, [&centre](const Exchange* each) {
    return std::pair(!each->proves && each != &centre,
                     std::chrono::abs(each->invoked.time - centre.invoked.time));
  });
  all.resize(std::min(all.size(), kShown));
  for (const Exchange* each : all) {
    const Party client{Role::client, each->host};
    const Party server{Role::broker, each->server};
    const Tone tone = each->proves ? Tone::bad : each == &centre ? Tone::warning : Tone::plain;
    chart.rows.push_back({each->invoked, client, server, each->call, tone});
    if (each->completed)
      chart.rows.push_back({*each->completed, server, client, each->result, tone, true});
  }
  return chart;
}

}  // namespace

Result<std::string> draw_sequence(const Recording& recording, const std::string& message) {
  const std::vector<Trail> all = trails_in(recording);
  std::vector<Trail> trails = all;
  if (!message.empty()) {
    std::vector<std::string> known;
    for (const Trail& each : trails)
      known.push_back(each.first->event.key.empty() ? each.place() : each.first->event.key);
    std::erase(known, "");
    std::erase_if(trails, [&message](const Trail& each) {
      const TrackingEvent& event = each.first->event;
      return message != event.key && message != event.request && message != each.place();
    });
    if (trails.empty()) return no_such_subject("message", message, std::move(known));
  } else if (trails.empty() || std::ranges::any_of(recording.exchanges, &Exchange::proves)) {
    return draw(recording, chart_of_operations(recording));
  }
  std::vector<int> scores;
  for (const Trail& each : trails) scores.push_back(interest_of(recording, each));
  const Trail& chosen =
      trails.at(static_cast<std::size_t>(std::ranges::max_element(scores) - scores.begin()));
  Chart chart = chart_of(chosen);
  add_saga(chosen, all, chart);
  return draw(recording, chart);
}

}  // namespace weir::reports
