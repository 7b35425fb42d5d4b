# Runs a script with UTF-8 on its streams, and reports the variables that it changed. It has to work in 5.1 and in 7.
$__runwardScript = $env:__RUNWARD_SCRIPT
$__runwardReport = $env:__RUNWARD_REPORT
$env:__RUNWARD_SCRIPT = $env:__RUNWARD_REPORT = $null
try {
    $global:OutputEncoding = [Text.UTF8Encoding]::new($false)
    [Console]::OutputEncoding = $global:OutputEncoding
    [Console]::InputEncoding = $global:OutputEncoding
} catch {}
$global:ProgressPreference = 'SilentlyContinue'
if ($__runwardReport) { $__runwardBefore = [Environment]::GetEnvironmentVariables() }

# Passed on as it came, `-Force:$false` would turn the switch on.
$__runwardSwitches = @{}
$__runwardArgs = @(for ($__runwardAt = 0; $__runwardAt -lt $args.Count; $__runwardAt++) {
    if ($args[$__runwardAt] -like '-*' -and $args[$__runwardAt + 1] -is [bool]) {
        $__runwardSwitches[$args[$__runwardAt].Trim('-', ':')] = [bool]$args[++$__runwardAt]
    } else {
        $args[$__runwardAt]
    }
})

$__runwardFailed = $false
# The loop catches a `break`.
do {
    & $__runwardScript @__runwardArgs @__runwardSwitches
    $__runwardFailed = -not $?
} while ($false)

if ($__runwardReport -and -not $__runwardFailed) {
    if ($null -eq $global:__runwardLastSucceeded) {
        # The line left early.
        $__runwardFailed = [bool]$LASTEXITCODE
    } elseif (-not $global:__runwardLastSucceeded) {
        # To 5.1, a program has failed if it wrote to a redirected stderr.
        $__runwardFailed = $LASTEXITCODE -or $Error[0].FullyQualifiedErrorId -notlike 'NativeCommandError*'
    }
}
$__runwardCode = if (-not $__runwardFailed) { 0 } elseif ($LASTEXITCODE) { $LASTEXITCODE } else { 1 }

if ($__runwardReport) {
    $after = [Environment]::GetEnvironmentVariables()
    $changes = @{}
    foreach ($name in $__runwardBefore.get_Keys()) {
        if (-not $after.Contains($name)) { $changes[$name] = $null }
    }
    foreach ($name in $after.get_Keys()) {
        if ($after[$name] -cne $__runwardBefore[$name]) { $changes[$name] = $after[$name] }
    }
    if ($changes.get_Count()) {
        $writer = [IO.StreamWriter]::new([IO.File]::Open($__runwardReport, 'Open', 'Write', 'ReadWrite, Delete'))
        $writer.Write((ConvertTo-Json -Compress @{ env = $changes }))
        $writer.Dispose()
    }
}
# `exit` would drop a table whose columns are still being measured.
$Host.SetShouldExit($__runwardCode)
