"""Listing the commands of the command line."""

import click

from textgen.cli import cli


def list_commands(group=cli, prefix=()):
    """Return each command that can be run, by the arguments that select it."""
    commands = {}
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if not isinstance(command, click.Group) or command.invoke_without_command:
            commands[*prefix, name] = command
        if isinstance(command, click.Group):
            commands |= list_commands(command, (*prefix, name))
    return commands
