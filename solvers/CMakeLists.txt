dodiff_module(solvers AFTER scalars
  UNITS ". equations ode"
  SMALL equations/ fitting/chosen fitting/least fitting/uncertainty ode/ parts
  SOURCES
    equations/conjugate_gradient.cpp
    equations/linear.cpp
    equations/newton.cpp
    equations/roots.cpp
    fitting/chosen_variables.cpp
    fitting/least_squares.cpp
    fitting/linear_model.cpp
    fitting/uncertainty.cpp
    fitting/unknowns.cpp
    ode/adjoint.cpp
    ode/dormand_prince.cpp
    ode/forward.cpp
    ode/ode.cpp
    ode/rosenbrock.cpp
    ode/stepping.cpp
    parts.cpp)
dodiff_has_no_kernels(solvers)
