// Which consumer gets a handler.

#include "tests/tracking/harness.h"

namespace weir::test {
namespace {

namespace shop::billing {

/// Says which consumer gave it each note.
struct Plain {
  Texts* calls;
  void handle(const Note& note, Context& context) const {
    calls->push_back(context.consumer() + ":" + note.text);
  }
};

struct Declared : Plain {
  ConsumerSettings settings;
  [[nodiscard]] ConsumerSettings consumer() const { return settings; }
};

struct Renamed : Plain {
  static constexpr auto name = "Plain";  // NOLINT(readability-identifier-naming)
};

struct Sibling : Plain {};

}  // namespace shop::billing

using shop::billing::Declared;
using shop::billing::Plain;
using shop::billing::Renamed;
using shop::billing::Sibling;

ApplicationBuilder per_handler() {
  ApplicationBuilder builder;
  builder.options.unconfigured_handler_consumer_mode = ConsumerMode::per_handler;
  return builder;
}

TRACKING_TEST(Assignment, TheClassComesBeforeThePackageAndTheBuilder) {
  const Application app = start(ApplicationBuilder()
                                    .consumer({.name = "builder"})
                                    .package("weir::test::shop::billing", {.name = "package"})
                                    .add(Declared{{&seen}, {.name = "class"}}));
  note({"a"});
  pass();
  EXPECT_THAT(seen, ElementsAre("class:a"));
  EXPECT_THAT(consumer_names(), ElementsAre("class"));
}

TRACKING_TEST(Assignment, TheDeepestEnclosingPackageComesBeforeTheBuilder) {
  const Application app = start(ApplicationBuilder()
                                    .consumer({.name = "builder"})
                                    .package("weir", {.name = "outer"})
                                    .package("weir::test::shop", {.name = "deep"})
                                    .package("weir::test", {.name = "middle"})
                                    .package("weir::test::shop::bill", {.name = "prefix"})
                                    .add(Plain{&seen}));
  EXPECT_THAT(consumer_names(), ElementsAre("deep"));
}

TRACKING_TEST(Assignment, TheFirstBuilderConsumerThatAcceptsTakesIt) {
  const auto only_siblings = [](const HandlerInfo& handler) { return handler.name == "Sibling"; };
  const Application app = start(ApplicationBuilder()
                                    .consumer({.name = "picky"}, only_siblings)
                                    .consumer({.name = "first"})
                                    .consumer({.name = "second"})
                                    .add(Plain{&seen})
                                    .add(Sibling{{&seen}}));
  note({"a"});
  pass();
  EXPECT_THAT(seen, UnorderedElementsAre("picky:a", "first:a"));
}

TRACKING_TEST(Assignment, TheModeOrElseTheDefaultsVersionChoosesTheDefault) {
  const auto names = [this](std::optional<ConsumerMode> mode, const std::string& version) {
    ApplicationBuilder builder;
    builder.options = {
        .name = "shop", .unconfigured_handler_consumer_mode = mode, .defaults_version = version};
    start(builder.add(Plain{&seen}).add(Sibling{{&seen}})).stop();
    const Texts made = consumer_names();
    for (const std::string& name : made) must(client().delete_consumer("$event", name));
    return made;
  };
  const Texts own{"shop_Plain", "shop_Sibling"};
  const Texts shared{"shop_EVENT"};
  EXPECT_EQ(names(std::nullopt, ""), shared);
  EXPECT_EQ(names(std::nullopt, "2026.05.19"), shared);
  EXPECT_EQ(names(std::nullopt, "2026.05.20"), own);
  EXPECT_EQ(names(std::nullopt, "2027.01.01"), own);
  EXPECT_EQ(names(ConsumerMode::per_handler, ""), own);
  EXPECT_EQ(names(ConsumerMode::default_app_consumer, "2026.05.20"), shared);
  EXPECT_THROW(names(std::nullopt, "May"), std::runtime_error);
}

TRACKING_TEST(Assignment, DefaultConsumersTakeTheLogsTemplateAndFailAlone) {
  note({"a"});
  const Application app = start(
      per_handler()
          .defaults(Log::event, {.min_index = Offset(), .error_handler = ErrorHandler::stop()})
          .add(OnNote{[](const Note&, Context&) { throw std::runtime_error("broken"); }})
          .add(Plain{&seen}));
  note({"b"});
  pass();
  EXPECT_THAT(seen, ElementsAre("app_Plain:a", "app_Plain:b"));
  EXPECT_THAT(steps(Step::stopped), SizeIs(1));
}

TRACKING_TEST(Assignment, TwoDeclarationsOfOneConsumerMustAgree) {
  const auto declare_again = [this](std::uint32_t threads) {
    return Application::start(connect(),
                              listener().add(Declared{{&seen}, {.name = "c", .threads = threads}}));
  };
  EXPECT_TRUE(declare_again(1));
  const Result<Application> refused = declare_again(2);
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().message, HasSubstr("'c' of '$event' is declared twice"));
}

TRACKING_TEST(Assignment, ADeclaredNameKeepsThePositionOfARenamedClass) {
  start(per_handler().add(Plain{&seen})).stop();
  note({"a"});
  const Application app = start(per_handler().add(Renamed{{&seen}}));
  pass();
  EXPECT_THAT(seen, ElementsAre("app_Plain:a"));
  EXPECT_THAT(lines, IsEmpty());
}

TRACKING_TEST(Assignment, StartUpWarnsOfItsOwnAbandonedConsumersThatHaveABacklog) {
  start(per_handler().add(Plain{&seen})).stop();
  start(per_handler().add(Sibling{{&seen}})).stop();
  note({"a"});
  ApplicationBuilder stranger;
  stranger.options.name = "stranger";
  start(stranger).stop();
  must(client().reset_consumer("$event", "app_Sibling", Edge::end));
  start({}).stop();
  pass();
  EXPECT_THAT(lines, ElementsAre(HasSubstr("'app_Plain' of '$event' has a backlog of 1")));
}

/// Three notes for a handler whose class has a consumer, with another on the builder.
struct Sharing : Harness {
  Texts calls_with(ConsumerSettings own) {
    play([&] {
      note(numbers(3));
      own.name = "own";
      const Application app = start(ApplicationBuilder()
                                        .consumer({.name = "next", .min_index = Offset()})
                                        .add(Declared{{&seen}, own}));
      pass();
    });
    return seen;
  }
};

TEST(Assignment, AnExclusiveConsumerSharesNothingOutsideItsIndexes) {
  EXPECT_THAT(Sharing().calls_with({.min_index = Offset(1), .max_index_exclusive = Offset(2)}),
              ElementsAre("own:1"));
}

TEST(Assignment, WithoutExclusiveTheNextConsumerRunsTheHandlerToo) {
  EXPECT_THAT(Sharing().calls_with({.min_index = Offset(2), .exclusive = false}),
              UnorderedElementsAre("own:2", "next:0", "next:1", "next:2"));
}

TEST(Assignment, ASplitAtMinIndexHasNoGapOrOverlap) {
  EXPECT_THAT(Sharing().calls_with({.min_index = Offset(1), .exclusive_before_min_index = false}),
              UnorderedElementsAre("next:0", "own:1", "own:2"));
}

TEST(Assignment, AMergeAtMaxIndexHasNoGapOrOverlap) {
  EXPECT_THAT(Sharing().calls_with({.min_index = Offset(),
                                    .max_index_exclusive = Offset(2),
                                    .exclusive_after_max_index = false}),
              UnorderedElementsAre("own:0", "own:1", "next:2"));
}

}  // namespace
}  // namespace weir::test
