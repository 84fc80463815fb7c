#include <weir/testing.h>

struct Visited {
  static constexpr weir::Event type{"first.Visited"};
  std::string name;
  void serialize(auto& archive) { archive(name); }
};

struct Greeted : Visited {
  static constexpr weir::Event type{"first.Greeted"};
};

struct Greeter {
  void handle(const Visited& visit, weir::Context& context) { context.publish(Greeted{visit}); }
};

void build(weir::ApplicationBuilder& builder) { builder.add(Greeter{}); }

TEST(Greeter, GreetsAVisitor) {
  weir::Fixture{build}.when(Visited{"guest"}).expect_events(Greeted{{"guest"}});
}

TEST(Greeter, GreetsEachVisitorOnceThroughAnyDisaster) {
  const auto deploy = [](weir::sim::Deployment& all) {
    all.application("greeter", build);
    all.workload("visitor", [](weir::Application& app, std::uint64_t round) {
      app.publish(Visited{std::to_string(round)}).get();
    });
    all.invariant("greeted-once", [](weir::Application& app) {
      EXPECT_EQ(weir::sim::logged<Greeted>(app).size(), weir::sim::logged<Visited>(app).size());
    });
  };
  EXPECT_TRUE(weir::sim::passes({"greeter", deploy}, 50));
}
