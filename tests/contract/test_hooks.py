"""The hooks see every operation, in their order, and leave Relay as it was when they are removed."""

import pytest

pytestmark = pytest.mark.on_every_line_alike


def test_wrappers_run_in_the_order_of_their_layers_and_can_be_removed(relay):
    script = """
        from nemo_relay.scope import event
        from relay_compat._runtime import hooks
        seen = []
        def noting(layer):
            def wrapper(proceed, name, **options):
                seen.append(f"{layer.name} {name}")
                return proceed(name, **options)
            return hooks.wrap(layer, {"event": wrapper, "no_such_operation": wrapper})
        remove_inner, remove_outer = noting(hooks.Layer.ADAPTER), noting(hooks.Layer.TRACES)
        event("first")
        remove_inner()
        event("second")
        remove_outer()
        event("third")
        answer({"seen": seen, "restored": nemo_relay.scope._native_event is nemo_relay._native.event})
    """
    assert relay.run(script).answer == {"seen": ["TRACES first", "ADAPTER first", "TRACES second"], "restored": True}


def test_a_wrapper_that_a_check_adds_applies_to_the_interrupted_operation(relay):
    script = """
        from relay_compat._runtime import hooks
        seen = []
        def wrapper(proceed, name, *arguments, **options):
            seen.append(name)
            return proceed(name, *arguments, **options)
        def start(operation):
            seen.append(operation)
            remove()
            hooks.wrap(hooks.Layer.TRACES, {"push_scope": wrapper})
        remove = hooks.before(start)
        emit("first")
        emit("second")
        answer(seen)
    """
    assert relay.run(script).answer == ["push_scope", "first", "second"]


def test_every_native_function_of_scopes_and_calls_is_a_known_operation(relay):
    script = """
        from relay_compat._runtime import hooks
        modules = nemo_relay.scope, nemo_relay.tools, nemo_relay.llm
        native = {value.__name__ for module in modules for key, value in vars(module).items() if "_native_" in key}
        answer(sorted(native.symmetric_difference(hooks.operations() & set(hooks.EMITTING))))
    """
    assert relay.run(script).answer == ["get_handle"]
