// What the tour and the examples tell a new user to do.

#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using ::testing::UnorderedElementsAre;

struct TourStep {
  std::string command;
  std::string output{};
};

/// The lines of the `console` blocks. The page's one other block starts a node on the default port.
std::vector<TourStep> tour_steps() {
  std::vector<TourStep> steps;
  bool inside = false;
  for (const std::string& line : lines_of(read_file(source_file("docs/tour.md")))) {
    if (line.starts_with("```")) {
      inside = line == "```console";
    } else if (inside && line.starts_with("$ ")) {
      steps.push_back({line.substr(2)});
    } else if (inside) {
      steps.at(steps.size() - 1).output += line + '\n';
    }
  }
  return steps;
}

using Manual = Messaging;

TEST_F(Manual, TheToursCommandsPrintWhatItShows) {
  const std::vector<TourStep> steps = tour_steps();
  ASSERT_GT(steps.size(), 20U);
  // As on a terminal, both streams of a command go to one place. Descriptor 3 tells of its end.
  const auto shell = script(R"(export PATH="${0%/*}:$PATH"; exec sh 3>&2 2>&1)");
  std::string ended;
  std::size_t shown = 0;
  for (const TourStep& step : steps) {
    shell->send(step.command + "\necho >&3\n");
    ended += '\n';
    ASSERT_TRUE(eventually([&] {
      return shell->err() == ended &&
             (!step.command.ends_with('&') || shell->out().size() >= shown + step.output.size());
    })) << step.command;
    ASSERT_EQ(shell->out().substr(shown), step.output) << step.command;
    shown += step.output.size();
  }
  EXPECT_EQ(shell->wait(), 0);
}

TEST_F(Manual, TheWorkerPoolStoresEachResultOnceThoughAPoolIsKilled) {
  const Words command{built_program("workers-example"), cluster.port(1).address()};
  Child doomed(command);
  doomed.await("working");
  Child survivor(command);
  survivor.await("working");
  publish_lines("numbers", "twelve\n" + numbered_lines(500, 2));
  doomed.signal(SIGKILL);
  await_counts("numbers", {.acknowledged = 500, .dead_lettered = 1});

  const Words results = lines_of(cluster.ok({"read", "factors"}));
  EXPECT_EQ(results.size(), 500U);
  EXPECT_THAT(results, ::testing::IsSupersetOf({"2 = 2", "12 = 2 2 3", "49 = 7 7", "97 = 97"}));
  EXPECT_EQ(cluster.ok({"read", "rejects"}), "twelve\n");
}

TEST_F(Manual, TheSensorsFeedAllThreeKindsOfDestination) {
  for (const std::size_t run : {1, 2}) {
    Child plant({built_program("sensors-example"), cluster.port(1).address()});
    ASSERT_EQ(plant.wait(), 0) << plant.err();
    std::map<std::string, Words> shown;
    for (const std::string& line : lines_of(plant.out())) {
      shown[line.substr(0, line.find(' '))].push_back(line.substr(line.find('/') + 1));
    }
    EXPECT_THAT(shown["live"],
                UnorderedElementsAre("boiler/heat 71", "boiler/heat 84", "boiler/alarm 93",
                                     "pump/heat 40", "pump/heat 41", "pump/heat 40"));
    EXPECT_EQ(shown["alarm"], Words{"boiler/alarm 93"});
    EXPECT_EQ(shown["history"].size(), 6 * run);
  }
}

}  // namespace
}  // namespace weir::test
