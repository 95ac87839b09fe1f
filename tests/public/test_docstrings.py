"""Every public class, function and method has a docstring that explains its parameters."""

import importlib
import inspect
import re


def documented_things(surface):
    """Each public class, function, method and property, by its dotted name."""
    for module, name in surface.public_names():
        thing = getattr(importlib.import_module(module), name)
        if not surface.is_ours(thing):
            continue
        if inspect.isfunction(thing) or inspect.isclass(thing):
            yield f"{module}.{name}", thing
        if inspect.isclass(thing):
            for member in surface.members(thing):
                value = getattr(thing, member, None)
                if inspect.isroutine(value) or isinstance(value, property):
                    yield f"{module}.{name}.{member}", value


def unexplained_parameters(surface, thing):
    if inspect.isclass(thing):
        if not (surface.is_ours(thing.__init__) or issubclass(thing, tuple)):
            return []
        texts = [inspect.getdoc(base) for base in thing.__mro__ if surface.is_ours(base)]
    elif not callable(thing):  # A property.
        return []
    else:
        texts = [inspect.getdoc(thing)]
    explained = re.findall(r"^    \**(\w+):", "\n".join(filter(None, texts)), re.MULTILINE)
    # attrs makes a parameter of a private field too, but only Sparring passes those.
    private = [name[1:] for name in getattr(thing, "__annotations__", ()) if name.startswith("_")]
    return sorted(set(inspect.signature(thing).parameters) - {"self", *explained, *private})


def test_each_has_a_docstring(surface):
    things = dict(documented_things(surface))
    assert "sparring.Trainer.update" in things
    assert [name for name, thing in things.items() if not inspect.getdoc(thing)] == []


def test_each_parameter_is_explained(surface):
    unexplained = {
        name: parameters
        for name, thing in documented_things(surface)
        if (parameters := unexplained_parameters(surface, thing))
    }
    assert unexplained == {}
