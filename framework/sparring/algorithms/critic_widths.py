"""The size of the critics that are more than a body with a head."""

from sparring.config import NetworkSettings


def critic_widths(settings: NetworkSettings) -> tuple[int, ...]:
    """The width of each dense layer of a critic: `critic_layers`, or else the policy's."""
    if settings.critic_layers is not None:
        return settings.critic_layers
    if settings.hidden_layers is not None:
        return settings.hidden_layers
    return (settings.hidden_units,) * settings.num_layers
