"""A pytest plugin that puts the drop-ins in place of the originals, for their own tests."""

import functools

import astropy.convolution
import scipy.ndimage
import scipy.signal

import faltung.astropy
import faltung.ndimage
import faltung.signal

calls = []


def counted(function):
    @functools.wraps(function)
    def wrapper(*arguments, **options):
        calls.append(function.__name__)
        return function(*arguments, **options)

    return wrapper


MODULES = {
    scipy.signal: faltung.signal,
    scipy.ndimage: faltung.ndimage,
    astropy.convolution: faltung.astropy,
}
OURS = {
    getattr(theirs, name): counted(getattr(ours, name))
    for theirs, ours in MODULES.items()
    for name in ours.__all__
}


def swap(namespace):
    for name, value in list(namespace.items()):
        for original, ours in OURS.items():
            if value is original:
                namespace[name] = ours


def pytest_collection_finish(session):
    """Not sooner: SciPy's test modules read tables that are keyed by the originals."""
    for module in MODULES:
        swap(vars(module))
    for item in session.items:
        swap(vars(item.module))
        swap(getattr(getattr(item, "callspec", None), "params", {}))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"faltung served: {' '.join(sorted(set(calls)))}")
    terminalreporter.write_line(f"in {len(calls)} calls")
