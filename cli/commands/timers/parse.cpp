#include "cli/parser.h"

namespace weir::cli {

void add_timer_flags(CLI::App& app, TimerFlags& flags) {
  const auto as_when = [](auto parse) {
    return [parse](const std::string& text) {
      return parse(text).map([](auto parsed) { return When(std::move(parsed)); });
    };
  };
  const auto as_cron = [](const std::string& text) -> Result<Cron> { return Cron{text}; };
  CLI::Option* delay =
      value(app, "--delay", "DURATION", flags.when, as_when(or_none(parse_positive_duration, "0s")),
            "Due after this long");
  CLI::Option* at = value(app, "--at", "TIME", flags.when, as_when(parse_time),
                          "Due at this time, such as 2030-05-01T09:00:00+02:00")
                        ->excludes(delay);
  CLI::Option* cron = value(app, "--cron", "EXPRESSION", flags.when, as_when(as_cron),
                            "Due again and again, such as '30 9 * * MON-FRI'")
                          ->excludes(delay, at);
  value(app, "--zone", "ZONE", flags.zone, time_zone,
        "Of --cron, such as Europe/Lisbon; by default UTC")
      ->needs(cron);
}

void add_timer_commands(CommandTree& tree) {
  CLI::App& schedule = tree.family(
      "schedule", "List, move or cancel timers",
      "weir publish reminders/ana 'call back' --delay 2h --id call-17\n  weir schedule list");
  const auto list =
      tree.add<ListTimers>(schedule, "list", "List the pending timers, the soonest first",
                           "weir schedule list --count all --json");
  value(list.app, "--count", "N|all", list.command.count, or_none(count<std::uint64_t, 1>, "all"),
        "At most this many")
      ->default_str(std::to_string(list.command.count));

  const auto move =
      tree.add<MoveTimer>(schedule, "move", "Give a timer another time",
                          "weir schedule move call-17 --delay 1d", [](const MoveTimer& command) {
                            if (!command.timer.when)
                              throw CLI::RequiredError("--delay, --at or --cron");
                          });
  value(move.app, "ID", "", move.command.id, any_text, "The timer")->required();
  add_timer_flags(move.app, move.command.timer);

  const auto cancel =
      tree.add<CancelTimer>(schedule, "cancel", "Remove a timer", "weir schedule cancel call-17");
  value(cancel.app, "ID", "", cancel.command.id, any_text, "The timer")->required();
}

}  // namespace weir::cli
